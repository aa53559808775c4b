"""The names that the TFLite schema gives to numbers."""

import importlib.machinery
import importlib.util


def _enumeration(name: str) -> dict[int, str]:
    """One enumeration of the `tflite` package.

    Its module is loaded on its own: `import tflite` loads 180 more, and numpy.
    """
    package = importlib.util.find_spec("tflite")
    spec = package and importlib.machinery.PathFinder.find_spec(
        f"tflite.{name}", package.submodule_search_locations
    )
    if not (spec and spec.loader):
        raise ModuleNotFoundError(f"No module named 'tflite.{name}'")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    members = vars(getattr(module, name))
    return {number: member for member, number in members.items() if not member.startswith("_")}


# What follows each `|` is in TFLM's schema, and not yet in the package's.
OPERATOR_NAMES = _enumeration("BuiltinOperator") | {209: "STABLEHLO_CASE"}
TYPE_NAMES = _enumeration("TensorType") | {
    19: "INT2",
    20: "UINT4",
    21: "FLOAT8_E4M3FN",
    22: "FLOAT8_E5M2",
}
OPTION_TABLE_NAMES = _enumeration("BuiltinOptions")

OPERATOR_CODES = {name: code for code, name in OPERATOR_NAMES.items()}
TYPE_CODES = {name: code for code, name in TYPE_NAMES.items()}
OPTION_TABLE_CODES = {name: code for code, name in OPTION_TABLE_NAMES.items()}


def operator_name(code: int) -> str:
    return OPERATOR_NAMES.get(code) or f"BUILTIN_{code}"


def type_name(code: int) -> str:
    return TYPE_NAMES.get(code) or f"TYPE_{code}"
