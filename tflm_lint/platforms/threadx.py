from tflm_lint.platforms.interface import Argument, Creator, Platform


class ThreadX(Platform):
    """The ThreadX kernel."""

    markers = ("_tx_", "_txe_")
    thread_creators = dict.fromkeys(
        ("_tx_thread_create", "_txe_thread_create"), Creator(Argument(2), parameter=3, success=0)
    )
