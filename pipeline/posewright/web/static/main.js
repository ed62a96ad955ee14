// Showing the view that the address names, and the project's state above it.

import { annotate } from "./annotate.js";
import { saving } from "./editor.js";
import { highlights } from "./highlights.js";
import { check, gallery, queue } from "./lists.js";
import { map } from "./map.js";
import { models } from "./models.js";
import { address, api, el, empty, go, here, notice } from "./page.js";
import { samplePage } from "./sample.js";

const VIEWS = new Map([
  ["gallery", ["Gallery", gallery]],
  ["map", ["Clusters", map]],
  ["queue", ["Label next", queue]],
  ["check", ["Spot check", check]],
  ["models", ["Models", models]],
  ["annotate", ["Annotate", annotate]],
  ["highlights", ["Highlights", highlights]],
]);
const [view, tabs, state, retrain] = ["view", "tabs", "state", "retrain"].map((id) =>
  document.getElementById(id),
);
let project, showing, running, timer;

async function render() {
  showing?.abort();
  const { signal } = (showing = new AbortController());
  const query = { ...here(), view: VIEWS.has(here().view) ? here().view : "gallery" };
  const focused = document.activeElement.name;
  const tab = ([name, [text]]) =>
    el("a", { href: address({ view: name }), "aria-current": name === query.view && "page" }, text);
  tabs.replaceChildren(...[...VIEWS].map(tab));
  tabs.querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
  let content;
  try {
    await saving;
    project ??= await api("project");
    document.getElementById("name").textContent = project.name;
    const draw = query.sample ? samplePage : VIEWS.get(query.view)[1];
    content =
      project.rounds.length || [models, samplePage, annotate, highlights].includes(draw)
        ? await draw(query, project, signal)
        : [empty("There are no candidates yet. They come from a run with labelled poses, and weak or unlabelled images.")];
  } catch (error) {
    content = [empty(error.message)];
  }
  if (signal.aborted) return;
  view.replaceChildren(...content.filter(Boolean));
  [...view.querySelectorAll("select")].find(({ name }) => name === focused)?.focus();
}

async function watch(request = api("run")) {
  const now = await request.catch((error) => ({ failed: true, said: error.message }));
  const stale = now.stale ? `${now.stale} assets are stale` : "Up to date";
  state.textContent = now.running ? now.said || "Starting…" : now.failed ? now.said : stale;
  retrain.hidden = now.running || !now.stale;
  if (running && !now.running) {
    project = null;
    if (!here().sample && !here().video) render(); // never under someone's hands
  }
  ({ running } = now);
  clearTimeout(timer);
  timer = setTimeout(watch, running ? 1500 : 15000);
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
  scrollTo(0, 0);
});
addEventListener("popstate", () => (notice(), render()));
addEventListener("reviewed", () => watch());
retrain.onclick = () => watch(saving.then(() => api("run", {}, "POST", {})));
render().then(() => watch());
