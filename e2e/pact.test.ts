// PACT's delegation as its three parties see it: a personal agent, a brand's login, and a user in Chromium.
import assert from "node:assert/strict";
import { createHash, generateKeyPairSync, randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import http from "node:http";
import path from "node:path";
import { text } from "node:stream/consumers";
import { test, type TestContext } from "node:test";
import { compactVerify, createRemoteJWKSet, exportJWK, generateKeyPair, type JWTPayload, jwtVerify, SignJWT } from "jose";
import { openPage } from "./browser.ts";
import { deploy } from "./harness.ts";
import { listen, relay } from "./net.ts";
import { call, startProvider, startTools } from "./provider.ts";

const scripted = await readFile(path.join(import.meta.dirname, "../examples/pact/runnel.yaml"), "utf8");
const example = scripted.replace("{provider: demo}", () => '{provider: openai, model: mock, base_url: "${MODEL_URL}", api_key: "${MODEL_KEY}"}');
const adminKey = randomUUID();
const sha256 = (data: string) => createHash("sha256").update(data).digest("base64url");

type Route = (query: URLSearchParams, form: URLSearchParams) => Promise<string | object | URL>;

/** Starts a party that publishes a key. It is at localhost, so that to a browser it is another site than Runnel. */
async function startParty(t: TestContext) {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const routes: Record<string, Route> = { "/jwks.json": async () => ({ keys: [{ ...(await exportJWK(publicKey)), kid: "k1" }] }) };
  const server = http.createServer(async (req, res) => {
    const { pathname, searchParams } = new URL(req.url ?? "/", url);
    const answer = (await routes[pathname]?.(searchParams, new URLSearchParams(await text(req)))) ?? "";
    if (answer instanceof URL) res.writeHead(303, { location: answer.href }).end();
    else if (typeof answer === "string") res.writeHead(200, { "content-type": "text/html" }).end(answer);
    else res.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer));
  });
  const url: string = `http://${(await listen(t, server)).replace("127.0.0.1", "localhost")}`;
  const sign = (claims: JWTPayload) =>
    new SignJWT({ iss: url, jti: randomUUID(), ...claims }).setProtectedHeader({ alg: "ES256", kid: "k1" }).setIssuedAt().setExpirationTime("2m").sign(privateKey);
  return { url, routes, sign };
}

/** Starts a login of both kinds, at which everyone is jane. */
async function startLogin(t: TestContext, server: string): Promise<string> {
  const { url, routes, sign } = await startParty(t);
  const jane = { sub: "jane-4471", email: "jane@shop.example" };
  routes["/login"] = async (query) => {
    const assertion = await sign({ ...jane, aud: server, user_code: query.get("user_code") });
    return `<form method="post" action="${query.get("return_to")}"><input type="hidden" name="assertion" value="${assertion}"><button>Log in</button></form>`;
  };
  let asked = new URLSearchParams();
  routes["/.well-known/openid-configuration"] = async () => ({ issuer: url, jwks_uri: `${url}/jwks.json`, authorization_endpoint: `${url}/authorize`, token_endpoint: `${url}/token` });
  routes["/authorize"] = async (query) => {
    asked = query;
    return `<form method="post" action="/session"><button>Log in</button></form>`;
  };
  routes["/session"] = async () => new URL(`${asked.get("redirect_uri")}?code=c1&state=${asked.get("state")}`);
  routes["/token"] = async (_, form) =>
    sha256(form.get("code_verifier") ?? "") === asked.get("code_challenge")
      ? { access_token: "unused", id_token: await sign({ ...jane, aud: "runnel", nonce: asked.get("nonce") }) }
      : { error: "invalid_grant" };
  return url;
}

interface Reply {
  task?: { contextId: string; status: { state: string }; metadata: { "pact.missingScopes": string[]; "pact.verificationUriComplete": string } };
  message?: { parts: { text: string }[]; metadata: { "pact.receipt": { jws: string; claims: object } } };
}

interface Card {
  securitySchemes: { userDelegation: { oauth2SecurityScheme: { oauth2MetadataUrl: string } } };
}

type Metadata = Record<"issuer" | "jwks_uri" | "device_authorization_endpoint" | "token_endpoint", string>;
type OAuthAnswer = Record<"device_code" | "user_code" | "verification_uri" | "access_token" | "refresh_token" | "scope" | "error", string>;

const json = async <T>(response: Promise<Response>) => (await (await response).json()) as T;

for (const kind of ["assertion", "oidc"] as const) {
  test(`step-up, login by ${kind}, consent, refund and receipt`, async (t) => {
    let port: number | undefined;
    const publicURL = `http://${await relay(t, () => port)}`;
    const brand = `${publicURL}/a2a/support`;
    const assistant = await startParty(t);
    const shop = await startTools(t, { refund: () => "refunded" });
    const provider = await startProvider(t, (_, last) => (last.role === "user" ? [call("refund", { order: "1001" })] : [`The shop says: ${last.content}`]));
    const runnel = await deploy(t, "split", kind === "oidc" ? example.replace(/assertion: .*/, "oidc: {client_id: runnel}") : example, {
      env: {
        PUBLIC_URL: publicURL,
        MODEL_URL: provider.model.base_url,
        SHOP_URL: new URL(shop.http("refund").url).origin,
        LOGIN_URL: await startLogin(t, `${brand}/oauth`),
        ASSISTANT_URL: assistant.url,
        ADMIN_KEY: adminKey,
        PACT_KEY: generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
      },
    });
    port = Number(new URL(runnel.url("a2a-edge")).port);

    const identity = async () => ({ authorization: `Bearer ${await assistant.sign({ sub: "u1", aud: "example-provider" })}` });
    const oauth = async (url: string, form: Record<string, string>) =>
      json<OAuthAnswer>(fetch(url, { method: "POST", headers: await identity(), body: new URLSearchParams({ client_id: assistant.url, ...form }) }));
    const send = async (contextId?: string, token?: string) =>
      fetch(`${brand}/message:send`, {
        method: "POST",
        headers: { ...(await identity()), "content-type": "application/json", ...(token && { "x-a2a-user-delegation": `Bearer ${token}` }) },
        body: JSON.stringify({ message: { messageId: randomUUID(), contextId, role: "ROLE_USER", parts: [{ text: "Refund order 1001" }] } }),
      });
    const card = await json<Card>(fetch(`${brand}/.well-known/agent-card.json`));
    const server = await json<Metadata>(fetch(card.securitySchemes.userDelegation.oauth2SecurityScheme.oauth2MetadataUrl));

    const task = (await json<Reply>(send())).task ?? assert.fail("there was no step-up");
    assert.equal(task.status.state, "TASK_STATE_AUTH_REQUIRED");
    assert.deepEqual(task.metadata["pact.missingScopes"], ["orders:refund"]);
    assert.equal(shop.calls.length, 0);

    // One user follows the step-up's link. The other types a code, is asked for more, and unticks it.
    const page = await openPage(t);
    const look = async (name: string) => process.env.SCREENSHOTS && page.screenshot({ path: path.join(process.env.SCREENSHOTS, `pact-${kind}-${name}.png`) });
    const device = await oauth(server.device_authorization_endpoint, { scope: kind === "assertion" ? "orders:refund" : "orders:read orders:refund" });
    if (kind === "assertion") {
      await page.goto(task.metadata["pact.verificationUriComplete"]);
    } else {
      await page.setViewportSize({ width: 360, height: 720 });
      await page.goto(device.verification_uri);
      await page.getByLabel("Code").fill(device.user_code.toLowerCase());
      await look("code");
      await page.getByRole("button", { name: "Continue" }).click();
    }
    await page.getByRole("button", { name: "Log in" }).click();
    await page.getByText(`The assistant at ${assistant.url} asks to act for you at Example Shop.`).waitFor();
    await page.getByText("Logged in as jane@shop.example").waitFor();
    await runnel.restart();
    await page.reload();
    if (kind === "oidc") await page.getByLabel("Look up your orders and their status").uncheck();
    assert.equal(await page.locator("html").evaluate((html) => html.scrollWidth - html.clientWidth), 0, "the page scrolls sideways");
    await look("consent");
    await page.getByRole("button", { name: "Allow" }).click();
    await page.getByRole("heading", { name: "You’re connected" }).waitFor();

    const tokens = await oauth(server.token_endpoint, { grant_type: "urn:ietf:params:oauth:grant-type:device_code", device_code: device.device_code });
    assert.equal(tokens.scope, "orders:refund");
    const keys = createRemoteJWKSet(new URL(server.jwks_uri));
    const { payload } = await jwtVerify(tokens.access_token, keys, { issuer: server.issuer, audience: brand, subject: "jane-4471" });

    const message = (await json<Reply>(send(task.contextId, tokens.access_token))).message ?? assert.fail("there was no message");
    assert.deepEqual(message.parts, [{ text: "The shop says: refunded" }]);
    assert.deepEqual(shop.calls.map((made) => made.input), [{ order: "1001", customer: "jane-4471" }]);
    const receipt = message.metadata["pact.receipt"];
    const signed = JSON.parse(Buffer.from((await compactVerify(receipt.jws, keys)).payload).toString()) as { ts: string };
    assert.deepEqual(signed, receipt.claims);
    assert.deepEqual(signed, {
      grantId: payload.grant_id,
      user: "jane-4471",
      pa: assistant.url,
      brand,
      scopesUsed: ["orders:refund"],
      actions: [{ tool: "refund", argsHash: sha256('{"order":"1001"}') }],
      ts: signed.ts,
    });

    const revoked = await fetch(`${server.issuer}/accounts/jane-4471/grants/${payload.grant_id}`, { method: "DELETE", headers: { authorization: `Bearer ${adminKey}` } });
    assert.equal(revoked.status, 204);
    const refused = await send(task.contextId, tokens.access_token);
    assert.deepEqual([refused.status, refused.headers.get("www-authenticate")], [401, 'Bearer realm="a2a", error="invalid_token"']);
    assert.equal((await oauth(server.token_endpoint, { grant_type: "refresh_token", refresh_token: tokens.refresh_token })).error, "invalid_grant");
  });
}
