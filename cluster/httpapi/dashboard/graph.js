// Draws a job's vertices from left to right, with the exchanges between them.

import { $, badge, bytes, count, fill, percent, repeat } from "./view.js";

const heldBack = (vertex) => vertex.backpressure >= 0.5;

export function drawGraph(job) {
  const vertices = job.vertices ?? [];
  const columns = [];
  const heights = [];
  repeat($("#vertices"), "#vertex", vertices, (card, vertex, i) => {
    // Producers come first, so each vertex goes one column after its last input.
    const column = (columns[i] = Math.max(0, ...(vertex.inputs ?? []).map((input) => columns[input.vertex])) + 1);
    heights[column] = (heights[column] ?? 0) + 1;
    card.style.gridArea = `${heights[column]} / ${column}`;
    drawVertex(card, vertex, job.state === "running");
  });
  drawEdges(vertices, $("#vertices").children);
}

function drawVertex(card, vertex, live) {
  const verdict = vertex.bottleneck ? "bottleneck" : heldBack(vertex) ? "held back" : "";
  card.dataset.verdict = verdict;
  badge($(".badge", card), verdict);
  $(".live", card).hidden = !live;
  $("progress", card).value = vertex.backpressure;
  fill(card, {
    ".subtasks": live ? `${vertex.running} of ${vertex.parallelism} running` : `parallelism ${vertex.parallelism}`,
    ".share": percent(vertex.backpressure),
    ".backlog": `${bytes(vertex.input_backlog)} in · ${bytes(vertex.output_backlog)} out`,
  });
  const figure = (total, rate) => (!total ? "–" : live ? `${count(rate)}/s` : count(total));
  repeat($("tbody", card), "#operator-row", vertex.operators ?? [{ name: vertex.name }], (row, operator) =>
    fill(row, {
      ".name": operator.name,
      ".in": figure(operator.records_in, operator.records_in_per_sec),
      ".out": figure(operator.records_out, operator.records_out_per_sec),
    }),
  );
}

function drawEdges(vertices, cards) {
  const shapes = vertices.flatMap((vertex, i) =>
    (vertex.inputs ?? []).map((input, k, inputs) => {
      const from = cards[input.vertex];
      const to = cards[i];
      const [x1, y1] = [from.offsetLeft + from.offsetWidth, from.offsetTop + from.offsetHeight / 2];
      const [x2, y2] = [to.offsetLeft, to.offsetTop + (to.offsetHeight * (k + 1)) / (inputs.length + 1)];
      const label = svg("text", { x: x2 - 12, y: y2 - 8 });
      label.textContent = input.partitioning;
      const edge = svg("g", { class: heldBack(vertices[input.vertex]) ? "held" : "" });
      edge.append(
        svg("path", { class: "line", d: `M${x1} ${y1} C${x1 + 40} ${y1} ${x1 + 10} ${y2} ${x1 + 50} ${y2} H${x2 - 8}` }),
        svg("path", { d: `M${x2 - 1} ${y2} l-9 -5 v10 z` }),
        label,
      );
      return edge;
    }),
  );
  $("#edges").replaceChildren(...shapes);
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
