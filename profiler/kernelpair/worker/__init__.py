"""The worker process. User code, torch and Triton run only here, and no other package imports it."""
