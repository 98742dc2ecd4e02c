"""A pipeline as text or as a Mermaid chart."""

import re

import networkx as nx

from convpipe.pipeline.dag import Pipeline


def as_text(pipeline: Pipeline) -> str:
    """One line for each stage, in an order that can run, with what it takes and publishes."""
    position = {name: index for index, name in enumerate(pipeline.nodes)}
    order = nx.lexicographical_topological_sort(pipeline.graph, key=position.get)
    nodes = [pipeline.nodes[name] for name in order]
    ids, uses = max(len(n.id) for n in nodes), max(len(n.stage.name) for n in nodes)
    lines = []
    for node in nodes:
        takes = f"<- {', '.join(node.upstream)}" if node.upstream else ""
        lines.append(f"{node.id:{ids}}  {node.stage.name:{uses}}  {takes}".rstrip())
    lines += [f"publish {item.name} <- {item.node}" for item in pipeline.publish]
    return "\n".join(lines)


def as_mermaid(pipeline: Pipeline) -> str:
    ids = {name: f"n{index}" for index, name in enumerate(pipeline.nodes)}
    lines = ["flowchart TD"]
    for name, node in pipeline.nodes.items():
        lines.append(f'  {ids[name]}["{_label(name)}<br>{_label(node.stage.name)}"]')
    lines += [f"  {ids[start]} --> {ids[end]}" for start, end in pipeline.graph.edges]
    for index, item in enumerate(pipeline.publish):
        lines.append(f'  {ids[item.node]} -.-> p{index}(["{_label(item.name)}"])')
    return "\n".join(lines)


def _label(text: str) -> str:
    return re.sub(r"[^\w ./-]", lambda match: f"#{ord(match[0])};", text)
