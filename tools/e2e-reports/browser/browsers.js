// Starts Chromium and Firefox, and wraps a tab in what a reader does with the page.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

// program finds the first of some names on PATH.
function program(...names) {
  const script = `for name; do command -v "$name" && exit; done; echo "none of these is on PATH: $*" >&2; exit 1`;
  return execFileSync("sh", ["-c", script, "sh", ...names], { encoding: "utf8" }).trim();
}

// Puppeteer's defaults turn off most of a browser's own traffic. These turn off the rest, and no host name resolves.
export const launchers = {
  Chromium: () =>
    puppeteer.launch({
      executablePath: program("chromium"),
      timeout: 120_000,
      pipe: true,
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
      ],
    }),
  Firefox: () =>
    puppeteer.launch({
      browser: "firefox",
      executablePath: program("firefox-esr", "firefox"),
      timeout: 120_000,
      env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1", MOZ_CRASHREPORTER_DISABLE: "1" },
      extraPrefsFirefox: {
        "network.dns.disabled": true,
        "network.trr.mode": 5,
        "network.captive-portal-service.enabled": false,
        "network.connectivity-service.enabled": false,
        "dom.push.connection.enabled": false,
        "browser.region.network.url": "",
        "extensions.systemAddon.update.enabled": false,
        "toolkit.telemetry.unified": false,
        "datareporting.usage.uploadEnabled": false,
      },
    }),
};

export class Tab {
  // faults holds the page's errors, console messages, dialogs and requests for anything but a page of the tests.
  faults = [];
  #loads = 0;

  constructor(page) {
    this.page = page;
    page.on("pageerror", (error) => this.faults.push(String(error)));
    page.on("console", (message) => this.faults.push(message.text()));
    page.on("dialog", (dialog) => this.faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on("request", (request) => /^(data:|about:|file:[^#]*\.html([?#]|$))/.test(request.url()) || this.faults.push(request.url()));
  }

  // open loads a report anew, as a link from elsewhere does. Without another query, only the fragment would change.
  async open(file, { hash = "", width = 1280 } = {}) {
    await this.page.setViewport({ width, height: 800 });
    await this.page.goto(`${pathToFileURL(file)}?${this.#loads++}${hash}`);
  }

  hash = () => this.page.evaluate(() => location.hash);
  value = (selector) => this.page.$eval(selector, (node) => node.value);
  choose = (filter, value) => this.page.select(`select#${filter}`, value);

  // texts returns what the reader sees of each element that matches.
  texts(selector) {
    return this.page.evaluate((selector) => {
      const visible = [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
      return visible.map((node) => node.innerText.replace(/\s+/g, " ").trim());
    }, selector);
  }

  text = async (selector) => (await this.texts(selector)).join("\n");
  releases = () => this.texts("#releases .row > summary > b");

  async find(selector, text) {
    const found = await this.page.evaluateHandle(
      (selector, text) =>
        [...document.querySelectorAll(selector)].find((node) => node.checkVisibility() && node.textContent.includes(text)),
      selector,
      text,
    );
    assert.ok(found.asElement(), `no ${selector} with "${text}"`);
    return found;
  }

  async click(selector, text = "") {
    await (await this.find(selector, text)).click();
    await this.settle();
  }

  async press(key) {
    await this.page.keyboard.press(key);
    await this.settle();
  }

  async openAll(selector) {
    await this.page.evaluate(
      (selector) =>
        new Promise((done) => {
          const entries = [...document.querySelectorAll(selector)];
          addEventListener("hashchange", done, { once: true });
          location.hash = new URLSearchParams([["at", "releases"], ...entries.map((entry) => ["open", entry.dataset.id])]);
        }),
      selector,
    );
  }

  // settle waits for the events that follow an action, such as a toggle.
  settle = () => this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));

  // travel goes back or forward within the page.
  travel(steps) {
    return this.page.evaluate(
      (steps) =>
        new Promise((done) => {
          addEventListener("popstate", () => requestAnimationFrame(() => setTimeout(done)), { once: true });
          history.go(steps);
        }),
      steps,
    );
  }

  async isInSight(selector, text = "") {
    return (await this.find(selector, text)).evaluate((node) => {
      const { top } = node.getBoundingClientRect();
      return top >= 0 && top < innerHeight - 16;
    });
  }

  // print returns the text of the page as a PDF.
  async print() {
    const pdf = await this.page.pdf({ format: "a4", timeout: 120_000 });
    return execFileSync("pdftotext", ["-raw", "-", "-"], { input: pdf, encoding: "utf8" }).normalize("NFKC").replace(/\s+/g, " ");
  }
}

// inEachBrowser declares some tests once for each browser. Each of them also fails on any fault of the page.
export function inEachBrowser(declare) {
  for (const [name, launch] of Object.entries(launchers)) {
    describe(name, () => {
      let browser;
      before(async () => (browser = await launch()));
      after(() => browser?.close());
      declare((title, run) =>
        it(title, { timeout: 180_000 }, async (context) => {
          const tab = new Tab(await browser.newPage());
          context.after(() => tab.page.close());
          await run(tab);
          assert.deepEqual(tab.faults, []);
        }),
      );
    });
  }
}
