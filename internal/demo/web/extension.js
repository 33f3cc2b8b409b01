// What the demo adds to the console: the Ramp tab, and a choice of device.
import { chooser } from '/console/parts/widgets.js';
import { loadBoard } from './board.js';
import ramp from './ramp.js';
import { loadWorld, view, viewed, world } from './world.js';

document.head.append(Object.assign(document.createElement('link'), { rel: 'stylesheet', href: '/demo/web/ramp.css' }));

export default {
  views: [ramp],
  base: () => `/demo/devices/${viewed()}`,
  toolbar: (shell) => chooser('Device', world.devices.map((d) => d.name), viewed(), (name) => view(name, shell)),
  async load() {
    // If the demo has ended, the console's own banner says so.
    await loadWorld().then(loadBoard).catch(() => {});
  },
};
