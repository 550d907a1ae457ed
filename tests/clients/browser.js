// Usage: browser.js PAGE STEPS. Opens the page in Chromium, runs the steps on it, and prints what they return.
const { execFileSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { chromium } = require("playwright-core");

(async () => {
  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  const url = `file://${path.resolve(process.argv[2])}`;
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push("a dialog") && dialog.dismiss());
  await page.route("**", (route) => {
    if (route.request().url() === url) return route.continue();
    faults.push(`a request for ${route.request().url()}`);
    return route.abort();
  });
  try {
    await page.goto(url);
    const AsyncFunction = (async () => {}).constructor;
    console.log(JSON.stringify((await AsyncFunction("page", fs.readFileSync(process.argv[3], "utf8"))(page)) ?? null));
  } finally {
    await browser.close();
  }
  if (faults.length > 0) throw new Error(faults.join("\n"));
})();
