// Draws the panel of one job.

import { drawChart } from "./chart.js";
import { drawGraph } from "./graph.js";
import { drawSubtasks, skewOf } from "./subtasks.js";
import { $, badge, bytes, duration, exact, fill, notice, percent, repeat } from "./view.js";

export function stateOf(job) {
  if (job.state !== "running") return job.state;
  return job.stopping ? "stopping" : job.restarting ? "restarting" : job.draining ? "draining" : "running";
}

export function drawJob(job, nodes) {
  $("#job").hidden = !job;
  if (!job) return;
  const state = stateOf(job);
  badge($("#job-state"), state);
  fill(document, { "#job-name": job.job, "#job-facts": `${job.id} · ${duration(job.seconds)}` });
  $("#actions").hidden = job.state !== "running" || job.stopping === true;
  $("#drain").hidden = state !== "running";
  notice("#job-args", job.args?.join(" "));
  notice("#job-checkpoint", checkpointText(job));
  notice("#job-error", job.error);
  $("#job-error").className = state === "cancelled" ? "note" : "error";

  const silent = job.state === "running" ? nodes.filter((node) => node.silent || !node.up) : [];
  notice("#job-warning", warnings(job, silent).join("\n"));
  // Whoever waits for a silent node looks slow, so no one is blamed meanwhile.
  const vertices = (job.vertices ?? []).map((vertex) => ({ ...vertex, bottleneck: vertex.bottleneck && silent.length === 0 && !job.stopping }));
  notice("#diagnosis", vertices.filter((vertex) => vertex.bottleneck).map(diagnose).join("\n"));
  drawGraph(vertices, job.state === "running");
  drawChart(job);
  drawCounters([job.counters, job.gauges].flatMap((figures) => Object.entries(figures ?? {})).map(([name, value]) => [name, exact(value)]).concat(vertices.flatMap(eventTime)));
  drawSubtasks(job);
}

function checkpointText({ checkpoint: last, checkpoint_dir: dir, restart_count: restarts }) {
  if (!last && !dir) return "";
  const text = last ? `Checkpoint ${last.id}: ${duration(last.age_seconds)} old, took ${duration(last.seconds)}, ${bytes(last.bytes)}.` : "No checkpoint yet.";
  return restarts > 0 ? `${text} Restarts: ${exact(restarts)}.` : text;
}

function warnings(job, silent) {
  const lines = [];
  if (silent.length > 0) lines.push(`Nothing is heard from rank ${silent.map((node) => node.rank).join(", ")}. The rates leave out its subtasks.`);
  if (job.checkpoints_abandoned > 0) lines.push(`Checkpoints that got stuck and were abandoned: ${exact(job.checkpoints_abandoned)}.`);
  if (job.stopping && job.stopping_at?.length > 0) lines.push(`Still running: ${job.stopping_at.join("; ")}.`);
  for (const vertex of job.state === "running" ? (job.vertices ?? []) : []) {
    if (vertex.waiting_splits > 0) lines.push(`“${vertex.name}” has not yet opened ${exact(vertex.waiting_splits)} of its splits.`);
  }
  return lines;
}

function diagnose(vertex) {
  const sentences = [`The job runs at the pace of “${vertex.name}”, which is busy ${percent(vertex.busy)} of the time.`];
  const skew = skewOf(vertex);
  if (skew) sentences.push(`Its subtask ${skew.subtask} has had ${percent(skew.share)} of its records, as happens with a skewed key.`);
  if (vertex.operators?.length > 1) sentences.push("Run the job with --no-chaining to see which operator of that chain is slow.");
  return sentences.join(" ");
}

function eventTime(vertex) {
  const rows = [];
  if (vertex.watermark) rows.push([`Watermark of “${vertex.name}”`, vertex.watermark]);
  if (vertex.late_records > 0) rows.push([`Late records of “${vertex.name}”`, exact(vertex.late_records)]);
  if (vertex.lag > 0) rows.push([`Lag of “${vertex.name}”, in records`, exact(vertex.lag)]);
  return rows;
}

function drawCounters(counters) {
  $("#counters").hidden = counters.length === 0;
  repeat($("#counters tbody"), "#counter-row", counters, (row, [name, value]) => fill(row, { ".name": name, ".value": value }));
}
