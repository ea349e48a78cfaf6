// The binary as an operator meets it: first use, the closed default, bad configs, health and shutdown.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import http from "node:http";
import path from "node:path";
import { test, type TestContext } from "node:test";
import { promisify } from "node:util";
import { deploy, eventually, listening, readEvents, ready, services, topologies } from "./harness.ts";
import { relay } from "./net.ts";
import { natsBin, Process, runnelBin, tempDir } from "./process.ts";
import { call, Gate, modelKey, startProvider } from "./provider.ts";

const run = promisify(execFile);
const minimal = "models: {main: {provider: demo}}\nagents: {shop: {model: main}}\n";

/** Runs a command in a folder of its own, configured through variables alone. */
async function launch(t: TestContext, command: string, config?: string, env: Record<string, string> = {}): Promise<Process> {
  const cwd = await tempDir(t);
  if (config !== undefined) {
    await writeFile(path.join(cwd, "runnel.yaml"), config);
    env = { RUNNEL_CONFIG: "runnel.yaml", ...env };
  }
  return new Process(t, runnelBin, [command], { cwd, env: { RUNNEL_LISTEN: "127.0.0.1:0", ...env } });
}

const urlOf = async (process: Process) => `http://127.0.0.1:${(await process.prints(listening))[1]}`;

/** Unlike fetch, this can set Host. */
function status(url: string, headers: http.OutgoingHttpHeaders = {}): Promise<number | undefined> {
  return new Promise((resolve, reject) => http.get(url, { headers, agent: false }, (res) => resolve(res.resume().statusCode)).on("error", reject));
}

function chat(url: string, headers: Record<string, string> = {}): Promise<Response> {
  const body = JSON.stringify({ threadId: "t", runId: "r", messages: [{ id: "m", role: "user", content: "Hello" }] });
  return fetch(`${url}/agui/shop`, { method: "POST", headers: { "content-type": "application/json", ...headers }, body });
}

async function assertProblem(pending: Promise<Response>, status: number, code: string): Promise<Response> {
  const response = await pending;
  assert.equal(response.headers.get("content-type"), "application/problem+json");
  assert.deepEqual([response.status, (await response.json()).code], [status, code]);
  return response;
}

test("with no config it serves the demo, and the curl line that it prints works", async (t) => {
  const runnel = await launch(t, "serve");
  const [line] = await runnel.prints(/curl .*\n/);
  const { stdout } = await run("sh", ["-c", line], { env: { PATH: process.env.PATH } });
  assert.match(stdout, /lookup_order.*Sencha.*RUN_FINISHED/s);
  assert.equal(await runnel.signal("SIGINT"), 0);
  assert.doesNotMatch(runnel.output, /level=(WARN|ERROR)/);
});

test("a runnel.yaml that is not named is not served, and the demo says so", async (t) => {
  await (await launch(t, "serve", minimal, { RUNNEL_CONFIG: "" })).prints(/This is the demo\. .* --config runnel\.yaml/);
});

test("one entry switches the demo's config to a real model", async (t) => {
  const provider = await startProvider(t, (_, last) => (last.role === "tool" ? [`Found ${last.content}`] : [call("lookup_order", { order: "1001" })]));
  const { stdout: config } = await run(runnelBin, ["demo-config"]);
  const runnel = await deploy(t, "serve", config.replace("{provider: demo}", JSON.stringify(provider.model)));
  const events = await readEvents(chat(runnel.url("agui-edge")));
  assert.match(events.map((e) => e.data.delta ?? "").join(""), /Found .*teapot/);
});

test("with no auth section it is closed to all but this machine", async (t) => {
  const refused = await launch(t, "serve", minimal, { RUNNEL_LISTEN: "0.0.0.0:0" });
  assert.equal(await refused.exited, 1);
  assert.match(refused.output, /will not listen on 0\.0\.0\.0:0: without an auth section/);

  const url = (await deploy(t, "serve", minimal)).url("agui-edge");
  assert.equal(await status(`${url}/healthz`, { host: "shop.example" }), 403);
  await assertProblem(chat(url, { origin: "https://shop.example" }), 403, "forbidden");
  const response = await chat(url, { origin: "http://localhost:5173" });
  assert.equal(response.headers.get("access-control-allow-origin"), "http://localhost:5173");
  assert.equal((await readEvents(response)).at(-1)?.data.type, "RUN_FINISHED");
});

test("a bad config gives every problem with its line", async (t) => {
  const config = `models:
  main: {provider: openai, model: m, api_key: "\${MODEL_KEY}"}
agents:
  shop: {model: mian, max_step: 3}
auth:
`;
  const runnel = await launch(t, "serve", config);
  assert.equal(await runnel.exited, 1);
  assert.deepEqual(runnel.output.trimEnd().split("\n"), [
    "runnel.yaml:2: models.main.api_key: variable MODEL_KEY is not set, or is empty",
    'runnel.yaml:4: agents.shop.max_step: unknown key; did you mean "max_steps"?',
    'runnel.yaml:4: agents.shop.model: there is no model "mian"; did you mean "main"?',
    "runnel.yaml:5: auth: has no value; give it one, or remove it",
  ]);
});

test("a process is alive at once, and ready only while it has NATS and the log", async (t) => {
  let port: number | undefined;
  const address = await relay(t, () => port);
  const env = { RUNNEL_NATS: `nats://ana:right-password@${address}` };
  const edge = await launch(t, "genui", minimal, env);
  const url = await urlOf(edge);
  assert.equal(await status(`${url}/healthz`), 200);
  await assertProblem(fetch(`${url}/readyz`), 503, "unavailable");

  const nats = new Process(t, natsBin, "-a 127.0.0.1 -p -1 -js -sd . --user ana --pass right-password".split(" "), { cwd: await tempDir(t) });
  port = Number((await nats.prints(/client connections on 127\.0\.0\.1:(\d+)\s/))[1]);
  await edge.prints(/opening the log/);
  await assertProblem(fetch(`${url}/genui/runs/any`), 503, "unavailable");
  const runner = await launch(t, "runner", minimal, env);
  await ready(url, edge);

  const stranger = await launch(t, "genui", minimal, { RUNNEL_NATS: `nats://ana:wrong-password@${address}` });
  assert.equal(await stranger.exited, 1);
  assert.match(stranger.output, /authorization violation/i);

  await nats.signal("SIGKILL");
  await eventually("the edge is unready", async () => (await status(`${url}/readyz`)) === 503);
  assert.equal(await status(`${url}/healthz`), 200);
  assert.equal(await edge.signal("SIGTERM"), 0);
  assert.doesNotMatch(edge.output + runner.output + stranger.output, /-password/);
});

for (const topology of topologies) {
  test(`keys, unknown routes and a restart (${topology})`, async (t) => {
    const provider = await startProvider(t, () => ["Hi"]);
    const auth = { api_keys: [{ key: "${ANA_KEY}", actor: "ana" }] };
    const runnel = await deploy(t, topology, { models: { main: provider.model }, agents: { shop: { model: "main" } }, auth }, { env: { ANA_KEY: "ana-key" } });
    const url = runnel.url("agui-edge");
    await assertProblem(chat(url), 401, "unauthenticated");
    await assertProblem(chat(url, { authorization: "Bearer other" }), 401, "unauthenticated");
    assert.equal((await assertProblem(fetch(`${url}/agui/shop`, { method: "PUT" }), 405, "method_not_allowed")).headers.get("allow"), "GET, HEAD, POST");
    await runnel.restart();
    assert.equal((await readEvents(chat(url, { authorization: "Bearer ana-key" }))).at(-1)?.data.type, "RUN_FINISHED");
    for (const service of services) {
      await assertProblem(fetch(`${runnel.url(service)}/nowhere`), 404, "not_found");
      assert.doesNotMatch(runnel.process(service).output, new RegExp(`ana-key|${modelKey}`));
    }
  });
}

/** Leaves a reply half streamed in a process that has had SIGTERM. */
async function draining(t: TestContext, grace: string) {
  const gate = new Gate();
  const provider = await startProvider(t, () => ["Hel", gate, "lo"]);
  const runnel = await deploy(t, "serve", { models: { main: provider.model }, agents: { shop: { model: "main" } }, runner: { grace } });
  const response = await chat(runnel.url("agui-edge"));
  await gate.reached;
  const process = runnel.process("runner");
  void process.signal("SIGTERM");
  await process.prints(/msg=draining/);
  return { gate, response, process, url: runnel.url("agui-edge") };
}

test("SIGTERM lets a reply finish, and takes no new one", async (t) => {
  const { gate, response, process, url } = await draining(t, "10m");
  assert.deepEqual([await status(`${url}/healthz`), await status(`${url}/readyz`)], [200, 503]);
  await assertProblem(chat(url), 503, "unavailable");
  gate.open();
  const events = await readEvents(response);
  assert.equal(events.map((e) => e.data.delta ?? "").join(""), "Hello");
  assert.equal(events.at(-1)?.data.type, "RUN_FINISHED");
  assert.equal(await process.exited, 0);
});

test("a reply that outlasts the grace period is cut", async (t) => {
  const { response, process } = await draining(t, "50ms");
  await assert.rejects(readEvents(response));
  assert.equal(await process.exited, 0);
});

test("a second signal exits at once", async (t) => {
  const { process } = await draining(t, "10m");
  // One that comes right after the first counts as its echo.
  await eventually("the process has ended", () => {
    void process.signal("SIGTERM");
    return !process.running;
  });
  assert.equal(await process.exited, 1);
});
