"""Faults, panics and the checker, on the CPU."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import probes
import pytest
from numpy.testing import assert_array_equal


def test_a_fault_comes_from_its_call_with_its_line(random):
    x, out = random(3), random(2)
    with pytest.raises(
        probes.KernelFault, match="len is 3 but the index is 7"
    ) as raised:
        probes.gather(x, np.array([0, 7]), out)
    for fault in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (fault.kernel, fault.line) == ("gather", probes.GATHER_LINE)
        assert (fault.block, fault.thread) == ((0, 0, 0), (1, 0, 0))
        assert fault.file.endswith("kernels.rs")
        assert f"kernels.rs:{fault.line}:{fault.column}" in str(fault)
    probes.gather(x, np.array([2, 0]), out)
    assert_array_equal(out, x[[2, 0]])


def test_all_faults_of_a_call_come_at_once(random):
    with pytest.raises(probes.KernelFault, match="(?s)index is 7.*also.*index is 8"):
        probes.gather(random(3), np.array([7]), random(1), np.array([8]))


def test_a_fault_on_another_stream_comes_from_its_call(random):
    with pytest.raises(probes.KernelFault, match="out of bounds"):
        probes.fail_aside(random(3))


def test_each_thread_gets_its_own_faults(random):
    x = random(3)

    def fails(index):
        try:
            probes.gather(x, np.array([index % 6]), np.zeros(1, np.float32))
        except probes.KernelFault:
            return True
        return False

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fails, range(600))) == [i % 6 >= 3 for i in range(600)]


def test_a_panic_is_an_exception(random):
    out = random(2)
    with pytest.raises(BaseException, match="on purpose"):
        probes.fill_and_panic(out)
    assert probes.total(out) == 2


def test_the_checker_finds_a_race(random, monkeypatch):
    x, y = random(300), np.zeros(300, np.float32)
    probes.race(random(1))
    monkeypatch.setenv("TERRANE_DEVICE", "checker")
    probes.saxpy(1, x, y)
    assert_array_equal(y, x)
    assert_array_equal(np.from_dlpack(probes.squared(x)), x * x)
    with pytest.raises(probes.KernelFault, match="(?s)race.*kernels.rs"):
        probes.race(y)


def test_prints_appear_before_the_call_returns(capfd):
    probes.print_first(np.array([2.5], np.float32))
    assert capfd.readouterr().out == "first: 2.5\n"
