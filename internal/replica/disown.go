package replica

import "github.com/canvassdb/canvass/internal/pb"

// Disown stops this member because its node no longer uses its key.
func (r *Replica) Disown(reason string) { r.stop(pb.Halt_FORKED, reason) }
