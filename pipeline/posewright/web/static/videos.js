// Choosing a video: one of the project's, or a file from this device.

import { address, api, counted, el, go, notice, search } from "./page.js";

export const frameUrl = (content, number, whole) =>
  `api/videos/${content}/frames/${number}?${search({ whole })}`;

export function clock(seconds, digits = 0) {
  const rounded = Number(seconds.toFixed(digits));
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0");
  return `${Math.floor(rounded / 60)}:${rest}`;
}

function upload(file, keep, bar) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest(); // fetch tells nothing of an upload's progress
    request.open("POST", `api/videos?${search({ name: file.name, keep })}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
    request.onloadend = () =>
      request.status === 200
        ? resolve(request.response.content)
        : reject(new Error(request.response?.error ?? "The video did not reach the server."));
    request.send(file);
  });
}

/** With `keep`, a file joins the project. */
export function chooser(view, videos, keep) {
  const bar = el("progress", { hidden: true, "aria-label": "Upload" });
  const onchange = async ({ target }) => {
    bar.hidden = false;
    await upload(target.files[0], keep, bar).then(
      (video) => go({ view, video }),
      (error) => notice(error.message),
    );
    [bar.hidden, target.value] = [true, ""];
  };
  const card = ({ video, content, frames, holds }) =>
    el(
      "a",
      { class: "tile", href: address({ view, video: content }) },
      el("img", { src: frameUrl(content, frames >> 1), alt: "", loading: "lazy" }),
      el("strong", {}, video),
      el("span", { class: "line" }, `${counted(frames, "frame")}, ${counted(holds, "hold")}`),
    );
  const input = el("input", { type: "file", accept: "video/*,.mkv,.ts,.mts,.m2ts", onchange });
  return [
    el("div", { class: "tools" }, el("label", { class: "choose" }, "Choose a video", input), bar),
    el("div", { class: "grid photos" }, videos.map(card)),
  ];
}

/** Waits for the classifier to go through the video. `bar` shows how far it is. */
export async function searched(content, bar, signal) {
  while (!signal.aborted) {
    const found = await api(`videos/${content}/highlights`, {}, "POST", {});
    if (found.highlights) return found;
    if (found.done) bar.value = found.done;
    await new Promise((resolve) => setTimeout(resolve, 400));
  }
  return { highlights: [] };
}
