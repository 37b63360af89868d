// The researcher's view. The secret stays in this tab, and travels in a header.
import { $, element, show, sleep } from "../../web/dom.js";
import { drawBoxes } from "../../web/preview.js";
import { request } from "../api.js";
import { ask, megabytes } from "../forms.js";
import { spreads } from "./histograms.js";

const SECRET = `gazelab-dashboard ${location.pathname}`;
const REFRESH_MS = 10_000;
const FRAMES_AT_ONCE = 12;
const FEW_FACES = 0.8;
const MANY_ERRORS = 0.25; // for each dot; guessing makes one

const get = (path) => request(sessionStorage.getItem(SECRET), "GET", `dashboard${path}`);
const size = (bytes) => (bytes < 1e9 ? megabytes(bytes) : `${(bytes / 1e9).toFixed(1)} GB`);
const known = (value, format) => (value === null ? "\u2013" : format(value));
const flagged = (poor, text) => (poor ? element("span", { className: "poor" }, `${text} !`) : text);
const status = (person) => (person.erasure_asked ? flagged(true, `${person.status}, erasure asked`) : person.status);
const moment = (iso) => new Date(iso).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
const terms = (pairs) => pairs.map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
const tiles = (pairs) => terms(pairs).map((pair) => element("div", {}, ...pair));

const QUALITY = {
  "Face seen": (p) => known(p.face_share, (share) => flagged(share < FEW_FACES, `${Math.round(share * 100)}%`)),
  Errors: (p) => known(p.errors, (errors) => flagged(errors > MANY_ERRORS * p.dots, errors)),
  Reaction: (p) => known(p.reaction_ms, (ms) => `${Math.round(ms)} ms`),
  "Yaw, pitch SD": (p) => known(p.yaw_sd_deg, (yaw) => `${yaw.toFixed(0)}\u00b0, ${p.pitch_sd_deg.toFixed(0)}\u00b0`),
};
const COLUMNS = {
  Number: (p) => element("button", { id: `open-${p.participant}`, ariaLabel: `Open participant ${p.participant}`, onclick: () => openPerson(p.participant).catch(complain) }, p.participant),
  Status: status,
  Dots: (p) => {
    const [value, max] = [p.dots || p.dots_done, p.dots_planned];
    return max ? element("span", {}, element("progress", { max, value }), `${value}/${max}`) : known(p.dots || null, String);
  },
  Code: (p) => p.code ?? p.platform_id ?? "\u2013",
  Device: (p) => p.device ?? "\u2013",
  ...QUALITY,
  "Last seen": (p) => moment(p.last_seen),
};

let page = 0;

async function refresh() {
  const study = await get(`?page=${page}`);
  const focused = document.activeElement.id;
  document.title = `${($("title").textContent = study.title)}: dashboard`;
  $("trouble").textContent = study.room_bytes ? "" : "The server\u2019s disk is full. Uploads are waiting for room.";
  const counts = ["Joined", "Finished", "Dots", "Frames"].map((name) => [name, study[name.toLowerCase()].toLocaleString()]);
  $("totals").replaceChildren(...tiles([...counts, ["Stored", size(study.bytes)], ["Room left", size(study.room_bytes)]]));
  $("spreads").replaceChildren(...spreads(study));
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = study.participants.map((person) => row("td", Object.values(COLUMNS).map((cell) => cell(person))));
  $("people").replaceChildren(element("thead", {}, row("th", Object.keys(COLUMNS))), element("tbody", {}, ...rows));
  $("people").hidden = !study.joined;
  $("nobody").hidden = study.joined > 0;
  $("pager").hidden = study.pages === 1 && page === 0;
  $("page").textContent = `Page ${page + 1} of ${study.pages}`;
  $("newer").disabled = page === 0;
  $("older").disabled = page + 1 >= study.pages;
  if (focused) $(focused)?.focus({ preventScroll: true });
}

async function openPerson(number) {
  const person = await get(`/participants/${number}`);
  $("person-title").textContent = `Participant ${number}`;
  const quality = Object.entries(QUALITY).map(([name, cell]) => [name, cell(person)]);
  $("person-totals").replaceChildren(...tiles([["Status", status(person)], ["Frames", person.frames.toLocaleString()], ...quality]));
  $("person-spreads").replaceChildren(...spreads(person));
  const details = {
    Joined: moment(person.joined),
    Code: person.code,
    "Platform ID": person.platform_id,
    "Completion code": person.completion_code,
    Browser: person.browser,
    Split: person.split,
  };
  const pairs = [...Object.entries(details), ...Object.entries(person.survey)];
  $("details").replaceChildren(...terms(pairs.filter(([, value]) => value)).flat());
  const waiting = [...person.dot_numbers];
  $("frames").replaceChildren(...(waiting.length ? [] : ["None is uploaded yet."]));
  $("more").onclick = () => {
    $("frames").append(...waiting.splice(0, FRAMES_AT_ONCE).map((dot) => picture(number, dot)));
    $("more").hidden = !waiting.length;
  };
  $("more").onclick();
  show("person");
}

function picture(number, dot) {
  const [canvas, caption] = [element("canvas"), element("figcaption")];
  let query = "";
  const load = async () => {
    const { jpeg, frame, frames, boxes, dot_cm } = await get(`/participants/${number}/dots/${dot}${query}`);
    const image = element("img", { src: `data:image/jpeg;base64,${jpeg}` });
    await image.decode();
    Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d").drawImage(image, 0, 0);
    drawBoxes(canvas, boxes);
    caption.textContent = `${dot_cm.map((cm) => cm.toFixed(1)).join(", ")} cm \u00b7 ${frame + 1}/${frames}`;
    query = `?frame=${frame + 1}`;
  };
  const onclick = () => load().catch((failure) => (caption.textContent = failure.message));
  onclick();
  return element("figure", {}, element("button", { ariaLabel: `Next frame of dot ${dot}`, onclick }, canvas), caption);
}

function lock() {
  sessionStorage.removeItem(SECRET);
  location.reload();
}

const complain = (failure) => (failure.status === 401 ? lock() : ($("trouble").textContent = failure.message));
const update = () => refresh().catch(complain);

async function signIn(secret) {
  // A header can carry nothing else, and no secret has anything else.
  if (!/^[ -~]+$/.test(secret)) throw new Error("That is not the study's secret.");
  await request(secret, "GET", "dashboard");
  sessionStorage.setItem(SECRET, secret);
}

/** Resolves with what is wrong with the link's secret, if anything is. */
async function signInByLink() {
  if (!location.hash) return "";
  // Unlike decodeURIComponent, this does not throw at a link that was cut short.
  const secret = new URLSearchParams(`secret=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("secret");
  history.replaceState(null, "", location.pathname);
  sessionStorage.removeItem(SECRET);
  return signIn(secret).then(() => "", (failure) => `The link did not open the dashboard. ${failure.message}`);
}

addEventListener("hashchange", () => location.reload());
$("lock").onclick = lock;
$("to-overview").onclick = () => (show("overview"), update());
$("newer").onclick = () => (page--, update());
$("older").onclick = () => (page++, update());
const problem = await signInByLink();
if (!sessionStorage.getItem(SECRET)) {
  await ask("sign-in", () => signIn($("secret").value.trim()), problem);
  $("secret").value = "";
}
await update();
show("overview");
// A large study takes longer to sum up, and must leave the database to its participants.
for (let tookMs = 0; ; ) {
  await sleep(Math.max(REFRESH_MS, 10 * tookMs));
  const began = performance.now();
  if (!document.hidden && !$("overview").hidden) await update();
  tookMs = performance.now() - began;
}
