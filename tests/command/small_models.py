import onnx
import onnx.parser

ONCE = ("--iterations=1", "--warmUp=0", "--duration=0")


def model(graph):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> small {graph}')


def copy_of(array):
    """y = x, for an array of this type and shape."""
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    x, y = (onnx.helper.make_tensor_value_info(name, code, array.shape) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "copy", [x], [y])
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
