package sqlstate

import (
	"crypto/sha256"

	"github.com/canvassdb/canvass/internal/pb"
)

// Fingerprint condenses the row counts, returned values and errors of results,
// but not last_insert_id, into 8 bytes.
func Fingerprint(results []*pb.Result) []byte {
	var kept pb.Outcome
	for _, r := range results {
		kept.Results = append(kept.Results, &pb.Result{Rows: r.GetRows(), RowsAffected: r.GetRowsAffected(), Error: r.GetError()})
	}
	sum := sha256.Sum256(appendMessage(nil, &kept))
	return sum[:8]
}
