import ast
import contextlib
import gc
import threading

from convpipe.files.user_code import parse


def test_code_is_parsed_though_another_thread_parses_whenever_the_collector_runs():
    def in_another_thread(phase, info):
        thread = threading.Thread(target=ast.parse, args=["x = 1"])
        thread.start()
        thread.join()

    with contextlib.ExitStack() as stack:
        gc.callbacks.append(in_another_thread)
        stack.callback(gc.callbacks.remove, in_another_thread)
        tree = parse("x = [1, 2, 3]\n" * 500)
    assert len(tree.body) == 500 and gc.isenabled()
