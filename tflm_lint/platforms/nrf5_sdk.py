from tflm_lint.platforms.interface import Platform


class Nrf5Sdk(Platform):
    """Nordic's nRF5 SDK."""

    fatal = ("app_error_handler",)
