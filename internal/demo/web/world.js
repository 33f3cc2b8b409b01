// What the demo knows of all five devices, and which of them is being viewed.
import { Api } from '/console/lib/api.js';

const DEVICE = 'canvass.demo.device';

export const demo = new Api('/demo');
export const world = { devices: [] };

export const viewed = () => sessionStorage.getItem(DEVICE) ?? 'office';

export function view(name, shell) {
  sessionStorage.setItem(DEVICE, name);
  shell.refresh();
}

export async function loadWorld() {
  world.devices = (await demo.get('/world')).devices;
}
