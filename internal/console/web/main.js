// The shell: picks the cluster and the tab, refreshes them, and draws the page.
import extension from './extension.js';
import { Api, credentials } from './lib/api.js';
import { h, render } from './lib/dom.js';
import { Session } from './lib/session.js';
import { banner, rejection } from './parts/banner.js';
import { signIn } from './parts/signin.js';
import { chooser, empty, failure } from './parts/widgets.js';
import carry from './views/carry.js';
import charts from './views/charts.js';
import cluster from './views/cluster.js';
import invite from './views/invite.js';
import locks from './views/locks.js';
import round from './views/round.js';
import sql from './views/sql.js';
import txns from './views/txns.js';

const REFRESH_MS = 500;
const LISTING_MS = 5000;
const CLUSTER = 'canvass.cluster';

const tabs = [...(extension.views ?? []), cluster, round, txns, sql, locks, invite, carry, charts];
const currentTab = () => tabs.find((tab) => `#${tab.id}` === location.hash) ?? tabs[0];

// shell is what sessions and extensions may use. drafts outlives a session.
const shell = { draw, refresh, drafts: {} };

// listing is the node's clusters, or why they could not be read.
let listing = { names: [] };
let session = null;
let signingIn = false;
let refreshing = false;
let again = false;

async function list(base) {
  try {
    const { clusters } = await new Api(base).get('/clusters');
    listing = { base, at: Date.now(), names: clusters.map((c) => c.cluster) };
  } catch (problem) {
    listing = { base, at: 0, names: listing.base === base ? listing.names : [], problem };
  }
}

async function step() {
  await extension.load?.(shell);
  const base = extension.base?.() ?? '';
  if (listing.base !== base || Date.now() - listing.at > LISTING_MS || session?.problem) await list(base);
  if (listing.problem?.kind === 'unauthorized') signingIn = true;
  const wanted = sessionStorage.getItem(CLUSTER);
  const name = listing.names.includes(wanted) ? wanted : listing.names[0];
  const same = session?.base === base && session.cluster === name;
  const next = same ? session : name !== undefined && new Session(base, name, shell);
  if (next) await next.refresh();
  session = next || null;
  if (session && !session.problem) session.load(currentTab());
}

// refresh reads the node again: now or, if it is being read, straight afterwards.
async function refresh() {
  again = true;
  if (refreshing) return;
  refreshing = true;
  try {
    while (again && !signingIn) {
      again = false;
      await step();
      draw();
    }
  } finally {
    refreshing = false;
  }
}

function startAfresh() {
  [listing, session, signingIn, shell.drafts] = [{ names: [] }, null, false, {}];
  refresh();
}

function account() {
  if (!credentials.header()) return null;
  return h('button.quiet', { onclick: () => (credentials.forget(), startAfresh()) }, 'Sign out');
}

shell.signIn = () => {
  signingIn = true;
  draw();
};

function header() {
  const choose = (name) => (sessionStorage.setItem(CLUSTER, name), refresh());
  const pending = session?.status?.pending;
  return h('header',
    h('div.bar',
      h('span.brand', h('img', { src: 'icon.svg', alt: '', width: 26, height: 26 }), 'Canvass'),
      h('div.tools',
        extension.toolbar?.(shell) ?? (session?.status && h('span.node', h('span.muted', 'Device '), h('bdi', session.status.name))),
        session && chooser('Cluster', listing.names, session.cluster, choose),
        account())),
    h('nav', { 'aria-label': 'Views' }, tabs.map((tab) =>
      h('a', { href: `#${tab.id}`, 'aria-current': tab === currentTab() && 'page' },
        tab.title, tab === txns && pending > 0 && h('span.tally', { title: 'Pending' }, pending.toLocaleString('en'))))));
}

function content(tab) {
  if (tab.standalone) return tab.render(session, shell);
  if (session?.status) {
    const view = session.view(tab);
    return [view.error && !session.problem && failure(view.error, shell), view.render()];
  }
  if (listing.problem || session?.problem) return null;
  if (!listing.at || listing.names.length) return empty('Connecting…');
  return empty('This device is in no cluster', 'Run “canvass join INVITATION” or “canvass cluster create NAME”.');
}

function draw() {
  const root = document.getElementById('app');
  if (signingIn) {
    const refused = listing.problem?.kind === 'unauthorized';
    render(root, signIn({ refusal: refused && credentials.header() && listing.problem, done: startAfresh, canCancel: !refused }));
    return;
  }
  const tab = currentTab();
  const status = session?.status;
  const problem = session?.problem ?? listing.problem;
  document.title = status ? `${status.pending ? `(${status.pending}) ` : ''}${status.name} · Canvass` : 'Canvass';
  render(root, header(), h('main',
    h('h1.unseen', tab.title),
    banner(status, problem, session?.seenAt),
    session && rejection(session),
    h('div.view', { key: tab.standalone ? tab.id : `${tab.id} ${session?.api.base}`, class: problem && !tab.standalone && 'stale' }, content(tab))));
}

addEventListener('hashchange', () => (draw(), refresh()));
document.addEventListener('visibilitychange', refresh);
setInterval(() => document.hidden || refreshing || refresh(), REFRESH_MS);
draw();
refresh();
