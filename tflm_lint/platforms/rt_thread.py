from tflm_lint.platforms.interface import Argument, Creator, Platform


class RtThread(Platform):
    """The RT-Thread kernel."""

    thread_creators = {
        "rt_thread_create": Creator(Argument(1), Argument(3), parameter=2),
        "rt_thread_init": Creator(Argument(2), Argument(5), Argument(4), parameter=3, success=0),
    }
    allocators = {"rt_malloc": (0,)}
    deallocators = ("rt_free",)
    skipped_in_replay = ("rt_free",)
