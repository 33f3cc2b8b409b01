import { Api } from './api.js';

const SAMPLE_MS = 2000;
const MAX_SAMPLES = 150;

// Session is what the page knows of one cluster on one node. Choosing another
// starts a new session, so that a late answer cannot be shown under the wrong name.
export class Session {
  status = null;
  stats = null;
  samples = [];
  // rejection is the latest rejected transaction that was written on this device.
  rejection = null;
  #rejections = null;
  // problem is why the status could not be read; what is shown is then from seenAt.
  problem = null;
  seenAt = null;
  #views = new Map();

  constructor(base, cluster, shell) {
    this.api = new Api(`${base}/clusters/${encodeURIComponent(cluster)}`);
    this.base = base;
    this.cluster = cluster;
    this.shell = shell;
  }

  // version changes whenever the committed or the tentative data may have.
  get version() {
    return `${this.status.round} ${this.status.digest} ${this.status.pending}`;
  }

  // view returns this session's one instance of a tab, with its load() and render().
  view(tab) {
    if (!this.#views.has(tab)) this.#views.set(tab, { ...tab.create(this), loading: false, error: null });
    return this.#views.get(tab);
  }

  async refresh() {
    try {
      this.status = await this.api.get('');
      this.problem = null;
      this.seenAt = new Date();
      if (this.seenAt - (this.samples.at(-1)?.time ?? 0) >= SAMPLE_MS) await this.#sample();
    } catch (error) {
      this.problem = error;
    }
  }

  async #sample() {
    const before = this.stats?.commit_delay;
    this.stats = await this.api.get('/stats');
    const now = this.stats.commit_delay;
    const delay = before && now.count > before.count ? (now.sum_s - before.sum_s) / (now.count - before.count) : null;
    this.samples = [...this.samples.slice(1 - MAX_SAMPLES), { time: this.seenAt, pending: this.status.pending, delay }];
    if (this.stats.rejected !== this.#rejections) await this.#findRejection();
  }

  async #findRejection() {
    try {
      const { txns } = await this.api.get(`/txns?newest&limit=1&state=rejected&origin=${encodeURIComponent(this.status.name)}`);
      this.rejection = txns[0];
    } catch (error) {
      // Credentials may allow the status and nothing else.
      if (error.kind !== 'unauthorized') throw error;
    }
    this.#rejections = this.stats.rejected;
  }

  // load lets a tab fetch what it needs, unless it is still at it from last time.
  async load(tab) {
    const view = this.view(tab);
    if (view.loading || !view.load) return;
    view.loading = true;
    try {
      await view.load();
      view.error = null;
    } catch (error) {
      view.error = error;
    }
    view.loading = false;
    this.shell.draw();
  }

  // whenChanged wraps load so that it runs only if the data, or what asked()
  // returns, has changed. A slow load rests for longer, to spare the node.
  whenChanged(load, asked = () => '') {
    let last = {};
    return async () => {
      const now = { version: this.version, asked: asked() };
      if (now.asked === last.asked && (now.version === last.version || performance.now() < last.restUntil)) return;
      const start = performance.now();
      await load();
      last = { ...now, restUntil: performance.now() + 2 * (performance.now() - start) };
    };
  }
}
