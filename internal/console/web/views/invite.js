import { h } from '../lib/dom.js';
import { Action } from '../parts/action.js';
import { card, empty, field, form, notice, table } from '../parts/widgets.js';

const ROLES = { admin: 'Admin: anything', writer: 'Writer: rows only', reader: 'Reader: reads and carries' };
const TTLS = { '24h': '1 day', '1h': '1 hour', '168h': '1 week' };

const select = (name, choices) => h('select', { name }, Object.entries(choices).map(([value, text]) => h('option', { value }, text)));
const when = (time) => new Date(time).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' });

function create(session) {
  const { api, shell } = session;
  const inviting = new Action(shell);
  const revoking = new Action(shell);
  let invitations = [];
  let made = null;
  let copied = false;

  const invite = ({ role, uses, ttl, vote }) => inviting.run(async () => {
    made = await api.post('/invitations?qr', { role, ttl, uses: Number(uses), no_vote: !vote });
    copied = false;
  });

  const revoke = (id) => revoking.run(async () => {
    const answer = await api.delete(`/invitations/${encodeURIComponent(id)}`);
    if (made?.id === id) made = null;
    return revoking.wrote(api, answer);
  });

  const command = () => `canvass serve --join ${made.token}`;

  async function copy() {
    await navigator.clipboard.writeText(command());
    copied = true;
  }

  const request = () => card('Invite a device', null,
    form(invite,
      field('Role', select('role', ROLES)),
      h('div.pair',
        field('Devices', h('input', { name: 'uses', type: 'number', min: 1, placeholder: 1 })),
        field('Valid for', select('ttl', TTLS))),
      h('label.check', h('input', { type: 'checkbox', name: 'vote', checked: true }), 'May become a voter'),
      h('div.row', h('button.primary', inviting.button(), 'Make an invitation'))),
    inviting.result ?? (!session.status.majority && notice('info', 'An invitation needs a majority of voters in reach.')));

  const secret = () => card('Your invitation', 'Shown only now; keep it private',
    h('div.invitation',
      made.qr && h('img.qr', { src: made.qr, alt: 'QR code of the invitation' }),
      h('div.stack', h('p', 'Scan the code, or run this on the new device:'), h('pre.secret', command()),
        // Browsers offer the clipboard only on loopback and over TLS.
        navigator.clipboard && h('div.row', h('button', { onclick: copy }, copied ? 'Copied' : 'Copy')))));

  const row = (i) => h('tr', { key: i.id },
    h('td', h('code', i.id), h('div.small.muted', 'by ', h('bdi', i.by), `, until ${when(i.expires)}`)),
    h('td', i.role, i.no_vote && ', no vote', h('div.small.muted.tight', `${i.used} of ${i.uses} used`)),
    h('td', h('button', revoking.button(() => revoke(i.id)), 'Revoke')));

  const list = () => card('Open invitations', null,
    invitations.length ? table(['Invitation', 'Admits', h('span.unseen', 'Revoke')], invitations.map(row)) : empty('None to show'),
    revoking.result);

  return {
    load: session.whenChanged(async () => {
      ({ invitations } = await api.get('/invitations'));
      await revoking.follow();
    }),
    render: () => h('div.columns.wide-last', request(), h('div.stack', made && secret(), list())),
  };
}

export default { id: 'invite', title: 'Invite', create };
