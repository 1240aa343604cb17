import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys, time
from boldtrace.workflows.cli import main

def press():
    signal.raise_signal(signal.SIGINT)

def swallowed(_):
    try:
        press()
    except BaseException:
        pass
    time.sleep(20)
    print("carried on")

def converted(_):
    try:
        press()
    except BaseException:
        raise ImportError("initialisation failed") from None

def in_a_destructor(_):
    type("Thing", (), dict(__del__=lambda _: press()))()
    time.sleep(20)
    print("carried on")

def with_slow_tidying(_):
    try:
        press()
    finally:
        time.sleep(0.7)
        print("tidied")

signal.signal(signal.SIGINT, signal.default_int_handler)
main._run = globals()[sys.argv[1]]
sys.exit(main.main())
"""


@pytest.mark.parametrize("case", ["swallowed", "converted", "in_a_destructor", "with_slow_tidying"])
def test_ctrl_c_ends_the_command_with_one_line(case):
    command = [sys.executable, "-c", PROGRAM, case]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (130, "boldtrace: interrupted.\n")
    assert done.stdout == "tidied\n" * (case == "with_slow_tidying")
