// Polls the node's API and keeps the page in step with it.

import { drawGraph } from "./graph.js";
import { $, badge, bytes, duration, fill, notice, repeat } from "./view.js";

const refreshMillis = 1000;
const requestTimeoutMillis = 15000;

let shownID;
let latestRefresh = 0;

async function api(path, method = "GET") {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/v1/${path}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(requestTimeoutMillis),
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

async function refresh() {
  const turn = ++latestRefresh;
  try {
    const [{ nodes }, { jobs }] = await Promise.all([api("nodes"), api("jobs")]);
    const running = (job) => job.state === "running";
    jobs.reverse().sort((a, b) => running(b) - running(a));
    const chosen = jobs.find((job) => `#${job.id}` === location.hash) ?? jobs[0];
    const job = chosen && (await api(`jobs/${chosen.id}`));
    if (turn !== latestRefresh) return;
    shownID = job?.id;
    $("#login").hidden = true;
    $("#cluster").hidden = false;
    notice("#problem");
    drawNodes(nodes);
    drawJobs(jobs);
    drawJob(job);
  } catch (error) {
    if (turn === latestRefresh) drawProblem(error);
  }
}

function drawProblem(error) {
  const locked = error.status === 401;
  $("#login").hidden = !locked;
  if (locked) {
    $("#cluster").hidden = true;
    badge($("#health"), "");
    notice("#problem", sessionStorage.getItem("token") && "The node refused that token.");
  } else {
    badge($("#health"), "no answer", "down");
    notice("#problem", `The node does not answer, so these figures are old. ${error.message}`);
  }
}

function drawNodes(nodes) {
  const up = nodes.filter((node) => node.up).length;
  badge($("#health"), `${up} of ${nodes.length} nodes up`, up === nodes.length ? "up" : "down");
  repeat($("#nodes tbody"), "#node-row", nodes, (row, node) => {
    badge($(".badge", row), node.up ? "up" : "down");
    Object.assign($("progress", row), { hidden: !node.up, max: node.memory_budget || 1, value: node.memory_used });
    fill(row, {
      ".rank": node.rank,
      ".addr": node.addr,
      ".why": node.error ?? "",
      ".memory": node.up ? `${bytes(node.memory_used)} of ${bytes(node.memory_budget)}` : "",
      ".in": node.up ? `${bytes(node.bytes_received_per_sec)}/s` : "",
      ".out": node.up ? `${bytes(node.bytes_sent_per_sec)}/s` : "",
    });
  });
}

function drawJobs(jobs) {
  $("#no-jobs").hidden = jobs.length > 0;
  $("#jobs").hidden = jobs.length === 0;
  repeat($("#jobs tbody"), "#job-row", jobs, (row, job) => {
    row.ariaCurrent = job.id === shownID;
    $("a", row).href = `#${job.id}`;
    badge($(".badge", row), job.state);
    fill(row, {
      ".id": job.id,
      ".name": job.job,
      ".started": new Date(job.started).toLocaleTimeString([], { hourCycle: "h23" }),
      ".time": duration(job.seconds),
    });
  });
}

function drawJob(job) {
  $("#job").hidden = !job;
  if (!job) return;
  badge($("#job-state"), job.state);
  fill(document, { "#job-name": job.job, "#job-facts": `${job.id} · ${duration(job.seconds)}` });
  $("#cancel").hidden = job.state !== "running";
  notice("#job-args", job.args?.join(" "));
  notice("#job-error", job.state === "failed" ? job.error : "");
  const slow = (job.vertices ?? []).filter((vertex) => vertex.bottleneck).map((vertex) => `“${vertex.name}”`);
  notice("#diagnosis", slow.length > 0 ? `The job runs at the pace of ${slow.join(" and ")}: what comes before waits for it.` : "");
  drawGraph(job);
}

$("#cancel").addEventListener("click", async () => {
  const id = shownID;
  if (!confirm(`Cancel job ${id}?`)) return;
  location.hash = id;
  await api(`jobs/${id}/cancel`, "POST").then(refresh, (error) => alert(`Could not cancel the job: ${error.message}`));
});

$("#jobs tbody").addEventListener("click", (event) => {
  const row = event.target.closest("tr");
  if (row) location.hash = $("a", row).hash;
});

$("#login").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header takes only Latin-1, and a token that fetch rejects could never be corrected.
  sessionStorage.setItem("token", $("#token").value.trim().replace(/[^ -~]/g, "?"));
  refresh();
});

addEventListener("hashchange", () => {
  scrollTo(0, 0);
  refresh();
});

for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, refreshMillis));
}
