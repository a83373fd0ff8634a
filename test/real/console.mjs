// One person's way through the console. The model's part is in console_test.go.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { belay, launch, serve, signIn, token, tools, work } from "./console_world.mjs";

const original = 'package fetcher\n\nimport "time"\n\nconst base = 100 * time.Millisecond\n\n' +
  "// Delay is how long to wait before an attempt.\nfunc Delay(attempt int) time.Duration {\n\treturn base\n}\n";
writeFileSync(`${work}/retry.go`, original);
const source = () => readFileSync(`${work}/retry.go`, "utf8");

let server = await serve();
const browser = await launch();
const [desktop, phone] = [{ width: 1200, height: 800 }, { width: 375, height: 740 }];
const context = await browser.newContext({ viewport: desktop });
await context.addInitScript(tools("axe-core").source);
const page = await context.newPage();
page.setDefaultTimeout(30_000);

const problems = [];
page.on("pageerror", (error) => problems.push(error.stack));
page.on("console", (m) => m.text().includes("Content Security Policy") && problems.push(m.text()));
page.on("request", (r) => r.url().startsWith(server.url) || problems.push(`a request for ${r.url()}`));

const main = page.getByRole("main");
const dialog = page.getByRole("dialog");
const sees = (text, within = main) => within.getByText(text).first().waitFor();
const press = (name, within = main) => within.getByRole("button", { name, exact: true }).press("Enter");
const open = (name) => page.getByRole("link", { name }).first().press("Enter");
const texts = (selector) => page.locator(selector).allTextContents();

async function say(text) {
  await page.getByLabel("Prompt").fill(text);
  await page.keyboard.press("Enter");
  await page.waitForFunction(() => document.querySelector("textarea").value === "");
}

// Runs axe in light on a desktop and in dark on a phone. Only colours differ by theme, so the second run has fewer rules.
async function audit(name) {
  const shots = process.env.TEST_SCREENSHOTS;
  const looks = [["dark", phone, ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]], ["light", desktop]];
  for (const [colorScheme, viewport, runOnly] of shots ? [["light", phone], ["dark", desktop], ...looks] : looks) {
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(viewport)]);
    const found = await page.evaluate(async (runOnly) => {
      const { violations } = await axe.run({ runOnly, preload: false, resultTypes: ["violations"] });
      const serious = violations.filter((v) => v.impact === "serious" || v.impact === "critical");
      const lines = serious.flatMap((v) => v.nodes.map((n) => `${v.id}: ${n.html} ${n.failureSummary}`));
      return document.documentElement.scrollWidth > innerWidth ? [...lines, "the page scrolls sideways"] : lines;
    }, runOnly);
    problems.push(...found.map((line) => `${name}, ${colorScheme}: ${line}`));
    if (shots) await page.screenshot({ path: `${shots}/${name}-${colorScheme}-${viewport.width}.png` });
  }
}

async function newSession(name) {
  await press("New session", page.getByRole("navigation"));
  await dialog.waitFor();
  if (name) await audit(name);
  await dialog.getByLabel("Model").press("Enter");
  await sees("What should the agent do?");
}

async function signsIn() {
  await page.goto(server.url);
  await signIn(page, "wrong");
  await sees("not this server’s token");
  await audit("sign-in");
  await signIn(page);
  await sees("Nothing is waiting");
  await audit("inbox-empty");
  assert.equal(await page.evaluate(() => document.cookie), "");
  assert(!JSON.stringify(await context.storageState()).includes(token));
  await assert.rejects(page.evaluate(() => (document.body.innerHTML = "<b>")), /TrustedHTML/);
  await open("Sessions");
  await sees("No sessions yet");
  await audit("sessions-empty");
  await open("Usage");
  await sees("Nothing used");
}

async function promptsAndApproves() {
  await newSession("new-session");
  await audit("session-empty");
  for (const [tab, text] of [["Changes", "No changes"], ["Timeline", "No turns yet"]]) {
    await open(tab);
    await sees(text);
    await audit(`${tab.toLowerCase()}-empty`);
  }
  await open("Transcript");
  await say("Retries hammer the server. Make them back off.");
  await sees("wait := base", page.getByRole("article"));
  await audit("approval");
  assert.deepEqual(await texts("article ins [data-token]"), ["10", "return", "30"]);
  assert.equal(source(), original);
  await press("Allow");
  await sees("Allow bash?");
  await press("Allow for session");
  await sees("Turn 1 ·");
  assert.match(source(), /wait := base/);
  assert.deepEqual(await texts(".prose li li em, .prose td, .prose pre"), ["100 ms", "0", "100 ms", "9", "30 s", "time.Sleep(Delay(n))"]);
  await page.locator("summary", { hasText: "bash" }).press("Enter");
  await Promise.all([sees("8:func Delay"), sees("Allowed for the session")]);
  await audit("transcript");
}

async function steersAndInterrupts() {
  await say("Explain at length");
  await sees("To begin with, the first");
  await page.getByLabel("When to deliver").selectOption("now");
  await say("Be brief instead");
  await sees(/^tick$/);

  // A hidden tab lets go of its stream, and is sent the running call's output again when it returns.
  const hide = (value) => page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new document.defaultView.Event("visibilitychange"));
  }, value);
  const shown = await main.getByText(/^tick$/).elementHandle();
  await hide(true);
  await hide(false);
  await shown.waitForElementState("hidden");
  await sees(/^tick$/);

  await page.getByLabel("Prompt").press("Escape");
  await sees("Turn 2 interrupted");
}

async function survivesACrash() {
  await say("Explain again");
  await sees("Before the crash");
  await page.getByLabel("When to deliver").selectOption("next_turn");
  await say("Then say done");
  await sees("queued");
  await audit("busy");
  await server.kill();
  await sees("Reconnecting…");
  await audit("offline");
  server = await serve(new URL(server.url).host);
  await sees("Turn 4 ·");
  // Streamed text is saved at intervals, so the kill may have come before it was.
  assert.match((await texts(".items > .prose")).join("|"), /\)\)\|To begin with, the first\|In short, this\.\|(Before the crash\|)?After the restart\.\|All done\.$/);
  const watched = await texts(".items > :not(details)");
  await page.reload();
  await sees("Turn 4 ·");
  assert.deepEqual(await texts(".items > :not(details)"), watched);
}

async function undoesAndForks() {
  await open("Timeline");
  await page.locator("summary", { hasText: "Turn 1" }).press("Enter");
  await Promise.all([sees("Approval for edit"), sees("Crash and restart")]);
  await audit("timeline");
  await open("Changes");
  await sees("wait := base");
  assert.deepEqual(await texts(".diff .path"), ["callers.txt", "retry.go"]);
  await audit("changes");
  await page.getByLabel("Turn", { exact: true }).selectOption("1");
  await press("Undo");
  await sees("retry.go", dialog);
  await audit("undo");
  assert.notEqual(source(), original);
  await press("Undo", dialog);
  await sees("Undone");
  assert.deepEqual([source(), existsSync(`${work}/callers.txt`)], [original, false]);
  await press("Redo");
  await press("Redo", dialog);
  await sees("Redone");
  assert.match(source(), /wait := base/);
  await press("Fork");
  await press("Fork", dialog);
  await sees("after turn 1");
  assert.equal((await texts(".prompt")).length, 1);
}

async function keepsTextAsText() {
  await newSession();
  await say("Show odd text");
  await sees("-- a\\u202eb");
  await press("Allow");
  await sees("index ; touch unseen", page.getByRole("article").locator("pre")); // a command that looks like a diff
  await press("Deny");
  await sees("Turn 1 ·");
  await sees('<script>document.title="ran"</script>');
  await sees("[run](javascript:alert(1)) docs snake_case_name");
  assert.deepEqual((await texts(".prose a")).slice(1), ["Image: chart", "docs"]);
  await say("Use a broken model");
  await sees("no such model");
  await audit("failed");
  assert.equal(await main.locator("img, script").count(), 0);
  await open("Timeline");
  await sees(/^model error: .*no such model/);
  await audit("timeline-failed");
  await open("Changes");
  await sees("<img src=x>é.txt");
  assert.equal(await main.locator("img, script").count(), 0);
}

async function joinsAnotherProcess() {
  writeFileSync(`${work}/notes.txt`, "kept\nold\n");
  const exited = once(belay("run", "--dir", work, "--session", "cli", "Begin in a shell"), "exit");
  await open("Begin in a shell");
  await sees("Streamed by another process");
  await page.getByLabel("When to deliver").selectOption("now");
  await say("Take notes");
  await sees("Allow bash?");
  assert.deepEqual([await texts(".items del"), await texts(".items ins")], [["old"], ["new"]]);
  assert.deepEqual(await exited, [3, null]); // it has no terminal to ask on
  await press("Allow");
  await sees("Noted.");
}

async function answersInTheInbox() {
  await open("Inbox");
  for (const [id, text] of [["tidy", "Clean up"], ["asks", "Ask me"]]) {
    await server.api("sessions", { id, dir: ".", ask_user: true });
    await server.api(`sessions/${id}/prompts`, { text });
  }
  await Promise.all([sees("rm -r build"), sees("Which branch?")]);
  await audit("inbox");
  await page.setViewportSize(phone);
  await page.getByLabel("Your answer").fill("main");
  await page.getByLabel("Reason to deny").fill("It holds the cache");
  await page.keyboard.press("Enter");
  await page.getByText("Allow bash?").waitFor({ state: "detached" });
  await press("Answer"); // what was typed has outlasted the other card
  await sees("Nothing is waiting");
  for (const [id, reason] of [["tidy", "It holds the cache"], ["asks", "main"]]) {
    assert.equal((await server.api(`sessions/${id}/log`)).items.find((e) => e.type === "approval.resolved").reason, reason);
  }
}

async function searchesAndCounts() {
  await open("Sessions");
  await sees("Show odd text");
  await audit("sessions");
  await page.keyboard.press("/");
  await page.keyboard.type("RESTART doubles");
  await page.waitForFunction(() => document.querySelectorAll(".rows li").length === 1);
  assert.match((await texts(".rows li"))[0], /^Retries hammer.*completed.*\$0\.\d+/);
  await open("Usage");
  await sees("openai/coder");
  await audit("usage");
  const row = (cost) => ({ time: new Date().toISOString(), model: "p/m", usage: { input: 7, output: 0, cache_read: 0, cache_write: 0, cost } });
  for (const [items, tile] of [[[row(8), row(null)], "$8.00"], [[row(null)], "no price"]]) {
    await page.route("**/v1/usage?*", (route) => route.fulfill({ json: { items } }));
    await page.reload();
    await sees("leaves out 7 tokens with no price");
    assert.equal((await texts(".tiles strong"))[0], tile);
  }
  await page.goto(`${server.url}/#/sessions/nowhere`);
  await sees("cannot be shown");
  await audit("missing");
}

async function worksWithNoRootAndSignsOut() {
  await server.kill();
  server = await serve(new URL(server.url).host, []);
  await newSession();
  await press("Sign out", page);
  await page.getByLabel("Token").waitFor();
  assert.deepEqual(await context.cookies(), []);
}

try {
  for (const part of [
    signsIn, promptsAndApproves, steersAndInterrupts, survivesACrash, undoesAndForks, keepsTextAsText,
    joinsAnotherProcess, answersInTheInbox, searchesAndCounts, worksWithNoRootAndSignsOut,
  ]) await part();
} catch (error) {
  problems.push(error.stack, await page.locator("body").innerText());
}
await browser.close();
await server.kill();
console.log(problems.join("\n"));
process.exitCode = problems.length > 0 ? 1 : 0;
