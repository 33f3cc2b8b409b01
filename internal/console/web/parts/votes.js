// The pieces that show agents and their votes.
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';

const COLOURS = 6;

// colour gives an agent its home's, so that it is the same on every device and view.
export const colour = (status, home) => `c${Math.max(0, status.members.findIndex((m) => m.name === home)) % COLOURS}`;

export const agent = (status, home) => h('span.agent', { class: colour(status, home) }, h('bdi', home), '’s agent');

export const route = (names) => h('ol.route', (names ?? []).map((name) => h('li', h('bdi', name))));

// markOf is the agent that a voter marked: "" for an ack of none, undefined if unknown.
export const markOf = (marks, voter) => (Object.hasOwn(marks, voter) ? marks[voter] : undefined);

// seats shows one box for each voter's vote, filled for those that an agent has.
export function seats(status, home, votes, voters) {
  return h('span.seats', { class: colour(status, home), role: 'img', 'aria-label': `${votes} of ${count(voters, 'vote')}` },
    Array.from({ length: Math.max(voters, votes) }, (_, i) => h('span', { class: i < votes && 'filled' })));
}

const REASONS = {
  majority: 'won with a majority of the votes.',
  count: 'won with a lead that no other agent could catch.',
  tie: 'won a tie, by its smaller ID.',
  acks: 'won, as the acks of a majority show.',
};

export function decision(status, d) {
  const tally = Object.entries(d.tally ?? {}).sort((a, b) => b[1].length - a[1].length);
  return h('div.decision',
    h('p', agent(status, d.home), ' ', REASONS[d.won_by], d.ballot > 0 && ` It took ${d.ballot + 1} ballots.`),
    h('dl',
      d.route?.length > 0 && [h('dt', 'Route'), h('dd', route(d.route))],
      tally.length > 0 && [h('dt', 'Votes'), h('dd', tally.map(([home, voters]) =>
        h('div.votes', seats(status, home, voters.length, status.voters), h('span', agent(status, home), h('span.muted', `: ${voters.join(', ')}`)))))]));
}
