import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { agent, decision, markOf, route, seats } from '../parts/votes.js';
import { card, empty, notice, pill, table } from '../parts/widgets.js';

const MAX_BALLOTS = 3;

function lockTable(s) {
  const { agents, ballots } = s.open_round;
  const ballot = ballots.at(-1);
  const votes = (a) => Object.values(ballot?.votes ?? {}).filter((id) => id === a.id).length;
  const none = s.pending > 0
    ? empty('No agent yet', 'A voter that is alone waits for a meeting before it sends one.')
    : empty('Nothing to vote on', 'A write sends out an agent: a bid that carries transactions from voter to voter.');
  return card(`Round ${s.open_round.number}`, 'Lock table, first in line first',
    s.waiting && notice('wait', `Waiting for: ${s.waiting}.`),
    agents.length === 0 ? none : h('ol.agents', agents.map((a, i) => h('li', { key: `${i} ${a.id}` },
      h('div.row', agent(s, a.home), ballot?.winner === a.id && pill('good', 'winner'), a.ceiling > 0 && pill('info', `priority ${a.ceiling}`),
        h('span.push.votes', h('span.muted', count(votes(a), 'vote')), seats(s, a.home, votes(a), s.voters))),
      h('div.row.small', h('span.muted', `Carries ${count(a.txns, 'transaction')}, by way of`), route(a.route))))));
}

function tally(s) {
  const quorum = Math.floor(s.voters / 2) + 1;
  const mark = (id) => (id ? agent(s, id) : h('span.muted', id === '' ? 'no winner' : 'not known'));
  const ballots = s.open_round.ballots.length ? s.open_round.ballots.slice(-MAX_BALLOTS).reverse() : [{ number: 0, votes: {}, acks: {} }];
  return ballots.map((b) => card(b.number ? `Tally of re-vote ${b.number}` : 'Tally', `${count(quorum, 'ack')} for one agent will commit it`,
    table(['Voter', 'Vote', 'Ack'], s.members.filter((m) => m.voter).map((m) => h('tr', { key: m.number },
      h('td', h('bdi.strong', m.name), !m.reachable && h('span.small.muted', ' away')),
      h('td', mark(markOf(b.votes, m.name))),
      h('td', mark(markOf(b.acks, m.name))))))));
}

// lastDecided finds the newest decided transaction, which a plain listing would put after all the pending ones.
async function lastDecided(api) {
  const pages = await Promise.all(['committed', 'rejected'].map((state) => api.get(`/txns?newest&limit=1&state=${state}`)));
  const [newest] = pages.flatMap((page) => page.txns).sort((a, b) => b.cursor - a.cursor);
  return newest && api.get(`/txns/${newest.id}`);
}

function create(session) {
  let last = null;
  return {
    load: session.whenChanged(async () => (last = await lastDecided(session.api))),
    render: () => h('div.columns',
      h('div.stack', lockTable(session.status), last?.decision && card(`How round ${last.round} was won`, null, decision(session.status, last.decision))),
      h('div.stack', tally(session.status))),
  };
}

export default { id: 'round', title: 'Round', create };
