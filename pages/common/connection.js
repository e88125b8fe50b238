// The browser's connection to the workspace. This component is on every page, so a slider's action reaches the server
// even if its page is left in the same moment. It also sets the cookie that identifies the browser, and stores the work.

import { savePicture } from "./pictures.js";
import { loadWork, saveWork } from "./storage.js";

const DOWNLOAD_BUTTON = '[data-testid="stDownloadButton"] button';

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
    /** @type {string | null} The class around a download button whose click is waiting. */
    this.heldDownload = null;
    document.addEventListener("click", (event) => this.holdDownload(event), true);
    document.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLElement && target.dataset.save) savePicture(target);
    });
  }

  /** @param {ActionMessage} message */
  send(message) {
    this.outbox.set(message.client, message);
    this.post();
  }

  post() {
    this.setState?.("mail", { outbox: [...this.outbox.values()], found: this.earlierWork });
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
    this.server = server;
    if (isNewData) this.reportEarlierWork(server);
    this.save();
    if (this.heldDownload && !this.outbox.size) this.releaseDownload();
  }

  /**
   * Hold back a download while a move is on its way to the server, since the file would lack that move.
   * @param {MouseEvent} event
   */
  holdDownload(event) {
    const button = event.target instanceof Element && event.target.closest(DOWNLOAD_BUTTON);
    if (!button || !this.outbox.size) return;
    event.stopPropagation();
    this.heldDownload = button.closest('[class*="st-key-"]')?.className.match(/st-key-\S+/)?.[0] ?? null;
  }

  /** Click the held button again, once Streamlit has finished drawing the page. */
  releaseDownload() {
    const selector = `.${this.heldDownload} ${DOWNLOAD_BUTTON}`;
    this.heldDownload = null;
    const clickWhenIdle = () => {
      const button = document.querySelector(selector);
      if (!document.querySelector('[data-test-script-state="notRunning"]')) requestAnimationFrame(clickWhenIdle);
      else if (button instanceof HTMLElement) button.click();
    };
    clickWhenIdle();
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

/** @param {ComponentArguments<ServerState | { tuning: string | null }>} component */
export default function ({ data, setStateValue }) {
  window.cutlineConnection ??= new Connection();
  const connection = window.cutlineConnection;
  if ("tuning" in data) {
    connection.tuning = data.tuning;
    connection.save();
  } else {
    connection.receive(data, setStateValue);
  }
}
