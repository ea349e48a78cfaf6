// The command line, through pipes. What only a terminal gets is tested in internal/cli.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { test } from "node:test";
import { deploy, eventually } from "./harness.ts";
import { natsBin, Process, runnelBin, tempDir } from "./process.ts";
import { call, Gate, modelKey, startProvider, startTools } from "./provider.ts";

interface Result {
  code: unknown;
  out: string;
  err: string;
}

/** Returns a function that runs one command to its end. */
function commandLine(env: Record<string, string>, cwd?: string) {
  return (args: string[], input = "") =>
    new Promise<Result>((resolve) => {
      const child = execFile(runnelBin, args, { env, cwd }, (error, out, err) => resolve({ code: error?.code ?? 0, out, err }));
      child.stdin?.on("error", () => {}).end(input);
    });
}

test("init writes a config that checks and serves, and the client commands use it", async (t) => {
  const cwd = await tempDir(t);
  const local = commandLine({}, cwd);
  assert.equal((await local(["init"])).code, 0);
  const starter = await readFile(path.join(cwd, "runnel.yaml"), "utf8");
  assert.equal(await readFile(path.join(cwd, /\$schema=(\S+)/.exec(starter)?.[1] ?? ""), "utf8"), (await local(["schema"])).out);
  assert.match((await local(["check", "--connect"])).out, /is valid.*\n✓ model main: answers/);

  // Its commented sections are right too, and a second init leaves them alone.
  const opened = starter.replace(/^# (?=(tools|mcp|auth):$| {2})/gm, "");
  await writeFile(path.join(cwd, "runnel.yaml"), opened);
  assert.equal((await local(["init"])).code, 1);
  assert.match((await local(["check"])).err, /^runnel\.yaml:\d+: auth.*RUNNEL_API_KEY is not set/);
  assert.equal((await local(["check", "--service", "runner"])).code, 0);

  const env = { RUNNEL_API_KEY: "a-key-for-this-test" };
  const url = (await deploy(t, "serve", opened, { env })).url("agui-edge");
  const cli = commandLine({ ...env, RUNNEL_URL: url });
  assert.equal((await local(["runs", "--url", url])).code, 5);
  assert.equal((await cli(["runs", "show", "01ARZ3NDEKTSV4RRFFQ69G5FAV"])).code, 6);
  assert.equal((await cli(["runs", "--outcome", "fine"])).code, 2);

  const refunded = await cli(["chat", "--thread", "a"], "I want a refund\r\n2\r\ny\r\n");
  assert.match(refunded.out, /^I have refunded \$18\.50 for order 1002\.[^\n]*\n$/);
  assert.equal(refunded.code, 0);

  // A line that is no answer approves nothing.
  assert.equal((await cli(["chat", "--continue"], "Refund order 1001\nyes but only half\n")).code, 3);
  const [{ run, tool, thread }] = JSON.parse((await cli(["approvals", "--json"])).out);
  assert.deepEqual([tool, thread], ["refund", "a"]);
  assert.match((await cli(["runs", "show", run])).out, /Status +parked.*Refund order 1001\?/s);
  assert.equal((await cli(["approvals", "approve", run])).out, "Approved: Refund order 1001?\n");
  const tail = await cli(["runs", "tail", run, "--after", "3", "--json"]);
  const frames = tail.out.trim().split("\n").map((line) => JSON.parse(line));
  assert.deepEqual([tail.code, frames[0].seq, frames.at(-1).ended.outcome], [0, 4, "COMPLETED"]);
  assert.match((await cli(["approvals", "reject", run])).err, /no call waits/);
  assert.match((await cli(["threads", "show", "a"])).out, /› I want a refund.*› Refund order 1001.*refunded \$64/s);

  assert.equal((await cli(["chat", "-t", "b", "Refund", "order", "1003"])).code, 3);
  const parked = new Process(t, runnelBin, ["threads", "tail", "b"], { cwd, env: { ...env, RUNNEL_URL: url } });
  await parked.prints(/ parked /);
  assert.equal(await parked.signal("SIGINT"), 130);
  const [, cursor = ""] = await parked.prints(/--after (\S+)\n/);
  assert.match((await cli(["chat", "-t", "b"], "no it has shipped\n")).out, /Nothing has been refunded.*it has shipped/);
  assert.equal((await cli(["chat", "-t", "b", "-"], "Refund\norder 1003")).code, 3);
  assert.match((await cli(["threads", "cancel", "b"])).out, /^Run \w+ is cancelled/);
  const resumed = new Process(t, runnelBin, ["threads", "tail", "b", "--after", cursor, "--json"], { cwd, env: { ...env, RUNNEL_URL: url } });
  await resumed.prints(/"outcome":"CANCELLED".*"cursor":"[^"]+"\}\n/);
  assert.match(/"frame":(.*)/.exec(resumed.output)?.[1] ?? "", /^\{"kind":"claimed"[^}]*"epoch":2/, "it begins with the frame after the cursor");
  assert.match((await cli(["threads", "tail", "b", "--after", "7"])).err, /"7" is not the id of an event/);
  assert.match((await cli(["threads"])).out, /^THREAD.*\nb +idle.*\na +idle.*I want a refund\n$/);
  const [cancelled, ...others] = JSON.parse((await cli(["runs", "--outcome", "cancelled", "--json"])).out);
  assert.deepEqual([others, (await cli(["runs", "tail", cancelled.id])).code], [[], 4]);
});

test("chat outlasts a restart, keeps text from the terminal, and cancels on Ctrl-C", async (t) => {
  const [killed, stopped] = [new Gate(), new Gate()];
  const hostile = "\x1b[2J\x9b31m";
  let attempts = 0;
  const provider = await startProvider(t, (_, last) => {
    if (last.role === "tool") return [`Read ${hostile}`];
    if (last.content === "read") return [call("read")];
    if (last.content === "stop") return ["Never", stopped];
    return attempts++ === 0 ? ["Withdrawn", killed] : ["Whole"];
  });
  const tools = await startTools(t, { read: () => hostile });
  const runnel = await deploy(t, "serve", {
    models: { main: provider.model },
    tools: { read: { kind: "read", http: tools.http("read") } },
    agents: { support: { model: "main", tools: ["read"] } },
    runner: { lease: "1s" },
  });
  const env = { RUNNEL_URL: runnel.url("agui-edge") };
  const cli = commandLine(env);

  const chatting = cli(["chat", "restart"]);
  await killed.reached;
  await eventually("the first words are stored", async () => {
    const [{ id }] = JSON.parse((await cli(["runs", "--json"])).out);
    return (await cli(["runs", "show", id])).out.includes("Withdrawn");
  });
  await runnel.restart();
  const { code, out, err } = await chatting;
  assert.deepEqual([code, out], [0, "Whole\n"], err);

  const read = await cli(["chat", "read"]);
  assert.equal(read.out, "Read \\u001b[2J\\u009b31m\n");
  assert.match(read.err, /✓ read \\u001b\[2J/);

  const chat = new Process(t, runnelBin, ["chat", "stop"], { cwd: await tempDir(t), env });
  await stopped.reached;
  assert.equal(await chat.signal("SIGINT"), 130);
  assert.equal(JSON.parse((await cli(["runs", "-n", "1", "--json"])).out)[0].outcome, "cancelled");
});

test("check --connect says what answers and what does not", async (t) => {
  const cwd = await tempDir(t);
  const up = await startProvider(t, () => ["OK"]);
  const down = await startProvider(t, () => [{ status: 401 }]);
  const notes = { command: path.join(import.meta.dirname, "node_modules/.bin/mcp-server-filesystem"), args: [cwd], env: { PATH: process.env.PATH }, allow: ["read_text_file"] };
  const config = {
    models: { main: up.model, spare: down.model },
    mcp: { notes, broken: { command: process.execPath, args: ["-e", ""] } },
    agents: { support: { model: "main", fallback: "spare", tools: ["notes", "broken"] } },
  };
  await writeFile(path.join(cwd, "runnel.yaml"), JSON.stringify(config));
  const nats = new Process(t, natsBin, ["-a", "127.0.0.1", "-p", "-1", "-js", "-sd", cwd], { cwd });
  const [, address] = await nats.prints(/client connections on (\S+)\s/);

  const cli = commandLine({ MODEL_KEY: modelKey }, cwd);
  assert.deepEqual([(await cli(["check"])).code, up.requests.length], [0, 0]);
  const { code, out } = await cli(["check", "--connect", "--json", "--nats", `nats://${address}`]);
  const found = JSON.parse(out).probes.map((p: { name: string; ok: boolean }) => `${p.name} ${p.ok}`);
  assert.deepEqual([code, found], [7, ["mcp broken false", "mcp notes true", "model main true", "model spare false", "nats true"]], out);
});
