"""Replay where link-time optimization has merged TFLM's set-up functions into their callers.

There is no call to watch or to repeat, so the interpreter and its allocator are recognised in
memory. The allocator is then pointed at other arenas, and the firmware simply runs on.
"""
