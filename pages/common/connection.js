// The browser's connection to the workspace. This component is on every page, so a slider's action reaches the server
// even if its page is left in the same moment. It also identifies the browser and the tab, stores the work, and asks for
// downloads.

import { clickedDownload, saveFile } from "./downloads.js";
import { savePicture } from "./pictures.js";
import { loadTabId, loadWork, saveTabId, saveWork } from "./storage.js";

export class Connection {
  constructor() {
    /** @type {Map<string, ActionMessage>} For each board, its last message until the server acknowledges it. */
    this.outbox = new Map();
    /** @type {ServerState | null} */
    this.server = null;
    /** @type {ComponentArguments<unknown>["setStateValue"] | null} */
    this.setState = null;
    /** @type {string | null} The last tuning, as the text of a thresholds file. */
    this.tuning = null;
    /** @type {{ data_id: string, fingerprint: string, memo: string, tuning: string | null } | null} */
    this.earlierWork = null;
    /** @type {{ memo: string, tuning: string | null } | null} */
    this.lastSaved = null;
    /** @type {{ id: string, button: string, data_id: string }[]} The clicks whose files have not come yet. */
    this.downloads = [];
    /** @type {Set<string>} The ids of the downloads that were answered. The server may answer twice. */
    this.answered = new Set();
    this.hasUnsentDownload = false;
    this.client = Math.random().toString(36).slice(2);
    this.actionsSent = 0;
    document.addEventListener("click", (event) => this.requestDownload(event), true);
    document.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLElement && target.dataset.save) savePicture(target);
    });
  }

  /** @param {ActionMessage} message */
  send(message) {
    this.outbox.set(message.client, message);
    this.post();
  }

  /**
   * Send an action for a part of the page that does not number its own, such as the cards.
   * @param {string} data_id The data that the action is meant for.
   * @param {Action} action
   */
  act(data_id, action) {
    const waiting = this.outbox.get(this.client);
    const earlier = waiting?.data_id === data_id ? waiting.actions : [];
    this.actionsSent += 1;
    this.send({ client: this.client, data_id, actions: [...earlier, [this.actionsSent, ...action]] });
  }

  post() {
    this.hasUnsentDownload = false;
    this.setState?.("mail", { outbox: [...this.outbox.values()], found: this.earlierWork, downloads: this.downloads });
  }

  /**
   * @param {ServerState} server
   * @param {ComponentArguments<unknown>["setStateValue"]} setState
   */
  receive(server, setState) {
    this.setState = setState;
    // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API exists only on HTTPS and localhost
    document.cookie = `${server.cookie}; path=/; SameSite=Strict`;
    for (const [client, { actions }] of this.outbox) {
      const [lastNumber] = actions[actions.length - 1];
      if (lastNumber <= (server.acknowledged[client] ?? 0)) this.outbox.delete(client);
    }
    const isNewData = server.data_id !== this.server?.data_id;
    const isNewSession = this.server !== null && server.tab !== this.server.tab;
    this.server = server;
    saveTabId(server.tab);
    if (isNewData) this.reportEarlierWork(server);
    this.save();
    // A new session, as after a lost connection, has not had the earlier messages.
    if (isNewSession || (this.hasUnsentDownload && !this.outbox.size)) this.post();
  }

  /**
   * Take a click on a download button from Streamlit, which would lose it if the next click interrupted its run.
   * @param {MouseEvent} event
   */
  requestDownload(event) {
    const button = clickedDownload(event);
    if (!button || !this.server) return;
    event.stopPropagation();
    if (!this.downloads.some((download) => download.button === button)) {
      this.downloads.push({ id: Math.random().toString(36).slice(2), button, data_id: this.server.data_id });
    }
    // A message would make the server start again on an action that it is running, such as a long tuning.
    if (this.outbox.size) this.hasUnsentDownload = true;
    else this.post();
  }

  /** @param {MadeFile} file */
  receiveFile({ id, name, text }) {
    if (this.answered.has(id)) return;
    this.answered.add(id);
    this.downloads = this.downloads.filter((download) => download.id !== id);
    if (text !== null) saveFile(name, text);
    this.post(); // The server can now forget the file, or show why there is none.
  }

  /**
   * Tell the server if the browser has stored other work on the data that was just opened.
   * @param {ServerState} server
   */
  reportEarlierWork({ data_id, fingerprints: [fingerprint], memo }) {
    const stored = loadWork(fingerprint);
    if (!stored || stored.memo === memo) return;
    this.earlierWork = { data_id, fingerprint, memo: stored.memo, tuning: stored.tuning };
    this.post();
  }

  /** Store the work, unless it would overwrite earlier work that the server has not yet offered to restore. */
  save() {
    if (!this.server?.memo) return;
    const { memo, fingerprints, data_id, is_reported } = this.server;
    if (this.earlierWork?.data_id === data_id && !is_reported) return;
    if (memo === this.lastSaved?.memo && this.tuning === this.lastSaved.tuning) return;
    this.lastSaved = { memo, tuning: this.tuning };
    saveWork(fingerprints, memo, this.tuning);
  }
}

/** @param {ComponentArguments<ServerState | { tuning: string | null } | { file: MadeFile } | { asksForTab: true }>} component */
export default function ({ data, setStateValue }) {
  window.cutlineConnection ??= new Connection();
  const connection = window.cutlineConnection;
  if ("asksForTab" in data) {
    setStateValue("id", connection.server?.tab ?? loadTabId());
  } else if ("file" in data) {
    connection.receiveFile(data.file);
  } else if ("tuning" in data) {
    connection.tuning = data.tuning;
    connection.save();
  } else {
    connection.receive(data, setStateValue);
  }
}
