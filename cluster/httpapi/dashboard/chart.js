// Charts the rate of a job's sources, from the figures that this page has seen.

import { $, count, duration, fill } from "./view.js";

const maxPoints = 300;
const maxJobs = 20;
const [width, height] = [600, 100]; // the chart's viewBox

const histories = new Map(); // by job ID: [seconds, records per second], oldest first

function record(job) {
  const points = histories.get(job.id) ?? [];
  histories.set(job.id, points);
  if (histories.size > maxJobs) histories.delete(histories.keys().next().value);
  const sources = (job.vertices ?? []).filter((vertex) => !vertex.inputs && vertex.operators);
  if (job.state === "running" && sources.length > 0 && job.seconds >= (points.at(-1)?.[0] ?? 0) + 0.5) {
    points.push([job.seconds, sources.reduce((sum, vertex) => sum + vertex.operators[0].records_out_per_sec, 0)]);
    if (points.length > maxPoints) points.shift();
  }
  return points;
}

export function drawChart(job) {
  const points = record(job);
  $("#rate").hidden = points.length < 2;
  if (points.length < 2) return;
  const [[first], [last, latest]] = [points[0], points.at(-1)];
  const peak = Math.max(...points.map(([, rate]) => rate));
  const line = points.map(([seconds, rate]) => `${((seconds - first) / (last - first)) * width},${height * (1 - (0.95 * rate) / (peak || 1))}`).join(" ");
  $("#rate polyline").setAttribute("points", line);
  $("#rate polygon").setAttribute("points", `0,${height} ${line} ${width},${height}`);
  fill($("#rate"), {
    ".latest": job.state === "running" ? `${count(latest)} records/s from the sources` : "Records/s from the sources",
    ".peak": `peak ${count(peak)}/s`,
    ".first": duration(first),
    ".last": duration(last),
  });
}
