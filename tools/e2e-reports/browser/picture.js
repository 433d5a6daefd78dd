// Saves the picture of the report that the README shows, in the file that the argument names.
import { launchers, Tab } from "./browsers.js";
import { fleetReports } from "./repositories.js";

const { now } = fleetReports();
const browser = await launchers.Chromium();
const tab = new Tab(await browser.newPage());
await tab.open(now.page, { hash: "#theme=light" });
const height = await tab.page.$eval("#first", (section) => Math.ceil(section.getBoundingClientRect().bottom) + 20);
await tab.page.setViewport({ width: 1280, height });
await tab.page.screenshot({ path: process.argv[2] });
await browser.close();
