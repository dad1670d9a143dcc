"""Workers are reused, but no state leaks from one pair to the next."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pytest

from kernelpair.engine import gpu_lock
from kernelpair.engine.engine import Engine
from kernelpair.formats.discover import discover
from kernelpair.model.device import TARGETS, Device
from kernelpair.model.events import Finished, Started, Updated
from kernelpair.model.paths import get_home_directory
from kernelpair.model.result import Phase
from kernelpair.model.settings import Settings
from support import (
    format_kernel_source,
    format_pair_source,
    format_reference_source,
    get_verdict,
    run_sources,
    wait_until,
    write_files,
)

PRINT_PID = "import os; print('pid', os.getpid())\n"
STATE_CHANGES = {
    "function": "torch.relu = torch.abs",
    "method": "torch.Tensor.sum = lambda self: self",
    "layer": "nn.Linear.forward = lambda self, x: x",
    "new_attribute": "torch.my_cache = {}",
    "private_function": "torch._utils._type = lambda *a: 0",
    "builtin": "import builtins; builtins.helper = 1",
    "default_dtype": "torch.set_default_dtype(torch.float64)",
    "default_device": "torch.set_default_device('meta')",
    "grad": "torch.set_grad_enabled(False)",
    "cudnn": "torch.backends.cudnn.benchmark = True",
    "attention": "torch.backends.cuda.enable_flash_sdp(False)",
    "half_reductions": "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False",
    "deterministic": "torch.use_deterministic_algorithms(True)",
    "denormals": "torch.set_flush_denormal(True)",
    "threads": "torch.set_num_threads(torch.get_num_threads() + 1)",
    "thread": "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
    "child": "import subprocess; child = subprocess.Popen(['sleep', '60'])",
    "hook": "nn.modules.module.register_module_forward_hook(lambda *_: None)",
    "operator": "torch.library.define('mine::twice', '(Tensor x) -> Tensor')",
    "environment": "os.environ['TRITON_DEBUG'] = '0'",
    "knob": "triton.knobs.language.default_fp_fusion = False",
    "allocator": "triton.set_allocator(lambda *_: None)",
    "module": "import sys; sys.modules['made_up'] = torch",
    "package": "import mailbox",
    "file": "open('left.txt', 'w').close()",
    "descriptors": "[os.open('/', 0) for _ in range(200)]",
}


def run_pair(engine, directory, text, device="cpu"):
    result = run_sources(engine, directory, {"pair": PRINT_PID + text}, device)["pair"]
    return result, int(result.log.split()[1])


def test_worker_is_reused_after_correct_incorrect_and_failing_pairs(engine, tmp_path, device):
    tf32 = "torch.backends.cuda.matmul.allow_tf32 = True\n"
    texts = [
        format_pair_source(),
        format_pair_source("3 * x"),
        format_pair_source("tl.absent(x)"),
        format_pair_source() + tf32,
        format_pair_source(),
    ]
    results, pids = zip(*(run_pair(engine, tmp_path, text, device) for text in texts), strict=True)
    assert list(map(get_verdict, results)) == ["correct", "incorrect", "error", "correct", "correct"]
    assert len(set(pids)) == 1
    assert results[-1].log == results[0].log, "the log must not contain output of earlier pairs"
    assert not (results[-1].timing and results[-1].timing.precision.tf32_matmul)


def test_matmul_precision_is_reset_between_pairs(engine, tmp_path):
    print_precision = (
        "print(torch.get_float32_matmul_precision(), torch.backends.mkldnn.matmul.fp32_precision)\n"
    )
    before = run_pair(engine, tmp_path, format_pair_source() + print_precision)[0]
    run_pair(engine, tmp_path, format_pair_source() + "torch.set_float32_matmul_precision('medium')\n")
    after = run_pair(engine, tmp_path, format_pair_source() + print_precision)[0]
    assert after.log.split()[2:] == before.log.split()[2:] == ["highest", "none"]


@pytest.mark.parametrize("change", STATE_CHANGES)
def test_worker_with_modified_state_is_replaced(engine, tmp_path, change):
    source = format_reference_source() + format_kernel_source("", "return x + x")
    before = run_pair(engine, tmp_path, f"{source}\n{STATE_CHANGES[change]}\n")[1]
    result, after = run_pair(engine, tmp_path, source)
    assert (get_verdict(result), after != before) == ("correct", True)


@pytest.mark.gpu
def test_worker_that_leaks_gpu_memory_is_replaced(engine, tmp_path):
    leak_source = "torch._utils._kept = torch.empty(2**28, device='cuda')\n"
    before = run_pair(engine, tmp_path, format_pair_source() + leak_source, "cuda:0")[1]
    assert run_pair(engine, tmp_path, format_pair_source(), "cuda:0")[1] != before


def test_crash_in_reused_worker_is_retried_in_new_worker(engine, tmp_path):
    reused_pid = run_pair(engine, tmp_path, format_pair_source())[1]
    result, pid = run_pair(
        engine, tmp_path, f"if os.getpid() == {reused_pid}: os.abort()\n{format_pair_source()}"
    )
    assert (get_verdict(result), pid != reused_pid) == ("correct", True)


def create_pairs(directory, texts):
    paths = write_files(directory, {f"pair_{index}.py": text for index, text in enumerate(texts)})
    return [entry.read() for entry in discover(paths).entries]


def test_no_job_starts_while_paused(engine, tmp_path):
    pairs, pause, events = create_pairs(tmp_path, [format_pair_source()] * 40), threading.Event(), []
    stop = threading.Event()

    def count_events(event_type):
        return sum(isinstance(event, event_type) for event in events)

    def consume_events():
        for event in engine.run(pairs, Settings("cpu"), stop, pause):
            events.append(event)
            if len(events) == 1:
                pause.set()

    with ThreadPoolExecutor() as pool:
        run = pool.submit(consume_events)
        started_count = wait_until(
            lambda: count_events(Finished) == count_events(Started) and count_events(Started)
        )
        assert not stop.wait(0.5)
        assert (count_events(Started), run.done()) == (started_count, False)
        pause.clear()
        wait_until(lambda: count_events(Finished) > started_count)
        stop.set()


def test_jobs_are_distributed_over_selected_devices(engine, tmp_path, monkeypatch):
    devices = [Device("cpu", TARGETS[name]) for name in ("sm_80", "sm_90")]
    monkeypatch.setattr("kernelpair.engine.engine.choose_devices", lambda *_: devices)
    monkeypatch.setattr("kernelpair.engine.pool.get_host_worker_limit", lambda: 2)
    events = [
        event
        for event in engine.run(create_pairs(tmp_path, [format_pair_source()] * 4), Settings())
        if isinstance(event, Finished)
    ]
    assert sorted(event.job for event in events) == [0, 1, 2, 3]
    assert {(event.result.device, get_verdict(event.result)) for event in events} == {
        (device, "correct") for device in devices
    }


def test_queued_pair_is_precompiled(engine, tmp_path, monkeypatch):
    """The first pair finishes only after the second pair's kernel is in the cache."""
    monkeypatch.setattr(Engine, "count_compile_workers", staticmethod(lambda device: 1))
    monkeypatch.setattr("kernelpair.engine.pool.get_host_worker_limit", lambda: 1)
    pattern = f"{get_home_directory()}/cache/triton/*/awaited.cubin"
    wait_source = f"import glob, time\nwhile not glob.glob({pattern!r}): time.sleep(0.1)\n"
    texts = [wait_source + format_pair_source(), format_pair_source().replace("elementwise", "awaited")]
    events = [
        event
        for event in engine.run(create_pairs(tmp_path, texts), Settings("cpu"))
        if isinstance(event, Finished)
    ]
    assert [get_verdict(event.result) for event in events] == ["correct"] * 2
    assert len(list(get_home_directory().glob("cache/triton/*/awaited.cubin"))) == 1


def test_gpu_lock_is_shared_for_checks_and_exclusive_for_timing(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_lock, "LOCK_DIRECTORY", tmp_path)
    first, second = gpu_lock.GpuLock("GPU-1"), gpu_lock.GpuLock("GPU-1")
    assert first.try_lock_shared() and second.try_lock_shared()
    assert not first.try_lock_exclusive()
    assert not second.try_lock_shared(), "new work must not start while another process waits"
    assert not second.try_lock_exclusive()
    assert first.try_lock_exclusive()
    assert not second.try_lock_exclusive()
    assert not first.try_lock_shared(), "the second lock is waiting for exclusive access"
    assert second.try_lock_exclusive()
    assert gpu_lock.GpuLock("GPU-2").try_lock_exclusive()
    second.close()
    assert first.try_lock_shared()


@pytest.mark.gpu
def test_slow_compilation_does_not_block_other_pairs(engine, tmp_path):
    """The first pair's compile lasts until the second has been timed."""
    marker_path = tmp_path / "timed"
    slow_compile_source = (
        "import os, time\n"
        "def wait(**_):\n"
        f"    while not os.path.exists({str(marker_path)!r}): time.sleep(0.05)\n"
        "triton.knobs.runtime.jit_cache_hook = wait\n"
    )
    finished = []
    for event in engine.run(
        create_pairs(tmp_path, [format_pair_source() + slow_compile_source, format_pair_source()]),
        Settings("cuda:0"),
    ):
        if isinstance(event, Finished):
            finished.append((event.job, get_verdict(event.result), event.result.timing is not None))
            marker_path.touch()
    assert finished == [(1, "correct", True), (0, "correct", True)]


@pytest.mark.gpu
def test_long_check_pauses_while_other_pairs_are_timed(engine, tmp_path):
    """Each call of the first pair takes 1 s until the others have been timed."""
    marker_path = tmp_path / "timed"
    forward = f"time.sleep(0 if os.path.exists({str(marker_path)!r}) else 1); return launch(x)"
    texts = ["import os, time\n" + format_pair_source(forward=forward), *[format_pair_source()] * 3]
    slow_phases, phases_at_finish, verdicts = [], [], []
    for event in engine.run(create_pairs(tmp_path, texts), Settings("cuda:0").adjust_for_pair_count(99)):
        if isinstance(event, Updated) and event.job == 0 and event.update.phase:
            slow_phases.append(event.update.phase.phase)
        if isinstance(event, Finished):
            verdicts.append(get_verdict(event.result))
            phases_at_finish.append(set(slow_phases))
            if len(verdicts) == 3:
                marker_path.touch()
    assert verdicts == ["correct"] * 4
    assert Phase.WAIT not in phases_at_finish[2]


def test_worker_is_reused_after_hook_is_removed(engine, tmp_path):
    hook = "nn.modules.module.register_module_buffer_registration_hook(lambda *_: None).remove()\n"
    assert len({run_pair(engine, tmp_path, format_pair_source() + hook)[1] for _ in range(2)}) == 1


@pytest.mark.gpu
def test_two_runs_on_one_gpu_never_time_concurrently(engine, tmp_path):
    forward = "os.write(log, f'{os.getpid()} '.encode()); return launch(x)"
    log_path = tmp_path / "calls"
    open_log_source = f"import os; log = os.open({str(log_path)!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)\n"
    pairs = create_pairs(tmp_path, [open_log_source + format_pair_source(forward=forward)] * 2)
    settings = Settings("cuda:0")
    with Engine() as other_engine, ThreadPoolExecutor() as pool:
        other_engine.get_environment()
        runs = list(pool.map(lambda instance: list(instance.run(pairs, settings)), (engine, other_engine)))
    results = [event.result for events in runs for event in events if isinstance(event, Finished)]
    assert [(get_verdict(result), result.other_processes) for result in results] == [("correct", 0)] * 4
    # A check makes a few calls and a timing makes hundreds, which must be consecutive.
    call_sequences = [(pid, len(list(calls))) for pid, calls in groupby(log_path.read_text().split())]
    assert len([pid for pid, calls in call_sequences if calls > 30]) == 4
