from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


def newer_ops(version):
    """Those of a SavedModel that old_ops.txt lacks."""
    (graph,) = SavedModel.FromString((version / "saved_model.pb").read_bytes()).meta_graphs
    bodies = [graph.graph_def.node, *(f.node_def for f in graph.graph_def.library.function)]
    known = Path(__file__).with_suffix(".txt").read_text().partition("\n\n")[2].split()
    return {node.op for body in bodies for node in body} - set(known)
