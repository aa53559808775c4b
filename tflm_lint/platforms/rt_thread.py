from tflm_lint.platforms.interface import Platform


class RtThread(Platform):
    """The RT-Thread kernel."""

    allocators = {"rt_malloc": (0,)}
    skipped_in_replay = ("rt_free",)
