package canvass_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/folder"
	"github.com/canvassdb/canvass/internal/invite"
	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/roster"
)

// stranger speaks to a founder through a bare mesh.
type stranger struct {
	mesh   *mesh.Mesh
	key    ed25519.PrivateKey
	peer   mesh.Key
	addr   string
	frames chan *pb.Frame
}

func newStranger(t testing.TB, seed []byte, node *canvass.Node) *stranger {
	s := &stranger{key: ed25519.NewKeyFromSeed(seed), addr: node.Addr(), frames: make(chan *pb.Frame, 4096)}
	key, err := hex.DecodeString(node.Clusters()[0].Status().Members[0].Key)
	if err != nil {
		t.Fatal(err)
	}
	s.peer = mesh.Key(key)
	s.mesh, err = mesh.Listen(mesh.Config{Key: s.key, Listen: "127.0.0.1:0", Handler: s, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	s.mesh.Start()
	t.Cleanup(func() { _ = s.mesh.Close() })
	return s
}

func (*stranger) LinkUp(*mesh.Link)                       {}
func (*stranger) LinkDown(*mesh.Link)                     {}
func (*stranger) Stream(_ *mesh.Link, stream mesh.Stream) { _ = stream.Close() }

func (s *stranger) Frame(_ *mesh.Link, raw []byte) {
	f := &pb.Frame{}
	_ = f.UnmarshalVT(raw) // one that cannot be read gives nothing away
	select {
	case s.frames <- f:
	default:
	}
}

func (s *stranger) link(t *testing.T) *mesh.Link {
	t.Helper()
	link, err := s.mesh.Connect(t.Context(), s.peer, []string{s.addr})
	check(t, err)
	return link
}

// say sends a frame, and returns all that comes back about a cluster, and why the link ended if it did.
func (s *stranger) say(t *testing.T, cluster, frame []byte) (answers []*pb.Frame, ended error) {
	t.Helper()
	// Frames are answered in order, so the refusal of this one comes last.
	last := &pb.Frame{Cluster: folder.NewSeed(), Sync: &pb.Sync{Hello: true}}
	link := s.link(t)
	link.Send(frame)
	link.Send(encoded(t, last))
	for {
		select {
		case f := <-s.frames:
			if bytes.Equal(f.Cluster, last.Cluster) {
				return answers, nil
			} else if bytes.Equal(f.Cluster, cluster) {
				answers = append(answers, f)
			}
		case <-link.Done():
			return answers, link.Err()
		case <-time.After(patience):
			t.Fatal("the node stopped answering")
		}
	}
}

// ask sends a request, and returns the answer's first record and how many bytes follow it.
func (s *stranger) ask(t *testing.T, request []byte, answer interface{ UnmarshalVT([]byte) error }) int64 {
	t.Helper()
	stream, err := s.link(t).Open(testContext(t))
	if err != nil {
		return 0
	}
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(patience))
	if pb.Write(stream, verbatim(request)) != nil || pb.Read(stream, answer, 1<<20) != nil {
		return 0
	}
	rest, _ := io.Copy(io.Discard, stream)
	return rest
}

type verbatim []byte

func (v verbatim) MarshalVT() ([]byte, error) { return v, nil }

func encoded(t testing.TB, m interface{ MarshalVT() ([]byte, error) }) []byte {
	raw, err := m.MarshalVT()
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

// getsNothing tries each way in under a claim.
func (s *stranger) getsNothing(t *testing.T, claim *pb.Claim, reason string) {
	t.Helper()
	hello := &pb.Frame{Cluster: claim.Cluster, From: claim.Number, To: 1, Chain: claim.Chain, Sync: &pb.Sync{Hello: true, Ask: true, Want: []uint32{1}}}
	answers, ended := s.say(t, claim.Cluster, encoded(t, hello))
	if ended != nil || len(answers) != 1 || answers[0].Sync != nil || answers[0].Chain != nil || !strings.Contains(answers[0].Refusal, reason) {
		t.Fatalf("a hello as member %d got %v, %v", claim.Number, answers, ended)
	}
	var head pb.SnapshotHead
	if rest := s.ask(t, encoded(t, &pb.Request{Snapshot: &pb.SnapshotRequest{Claim: claim}}), &head); rest > 0 || head.Base != nil || !strings.Contains(head.Error, reason) {
		t.Fatalf("asking for a snapshot as member %d got %v and %d bytes", claim.Number, &head, rest)
	}
}

func TestStrangerGetsOnlyAReason(t *testing.T) {
	t.Parallel()
	a := team(t, 1)[0]
	a.exec(stock)
	id, s := fromHex(t, a.Status().ClusterID), newStranger(t, folder.NewSeed(), a.node)
	public := s.key.Public().(ed25519.PublicKey)
	selfMade := roster.Vouch(s.key, id, public, 2)
	borrowed := selfMade.CloneVT()
	borrowed.Sponsor = fromHex(t, a.member("a").Key)
	for _, claim := range []*pb.Claim{{}, {Number: 1}, {Number: 2}, {Number: 2, Chain: []*pb.Admission{selfMade}}, {Number: 2, Chain: []*pb.Admission{borrowed}}} {
		claim.Cluster = id
		s.getsNothing(t, claim, "not a member's")
	}
	s.getsNothing(t, &pb.Claim{Cluster: make([]byte, 16), Number: 1}, "not in this cluster")

	// An invitation's ID is public, and admits nobody.
	invitation, err := a.Invite(testContext(t), canvass.InviteOptions{})
	check(t, err)
	join := &pb.JoinRequest{Cluster: id, Invitation: invitation.ID, Name: "x", Signature: invite.New(&pb.Token{Cluster: id}).Sign(public)}
	var reply pb.JoinReply
	if s.ask(t, encoded(t, &pb.Request{Join: join}), &reply); !strings.Contains(reply.Error, "does not know this invitation") || reply.Proof != nil {
		t.Fatalf("%v", &reply)
	}
	// Nor is a stranger's word taken that this node was removed.
	_, _ = s.say(t, id, encoded(t, &pb.Frame{Cluster: id, From: 1, To: 1, Refusal: "go", Removed: true}))
	if _, ended := s.say(t, id, []byte{0xff}); ended == nil || !strings.Contains(ended.Error(), "malformed message") {
		t.Fatalf("after a malformed frame: %v", ended)
	}
	if a.exec("SELECT 1"); len(a.Status().Members) != 1 {
		t.Fatalf("%+v", a.Status())
	}
}

func TestMemberOfAnotherClusterGetsOnlyAReason(t *testing.T) {
	t.Parallel()
	a, ctx := team(t, 1)[0], testContext(t)
	a.node.SetLinkFilter(nil)
	a.exec(stock)
	ramp, err := a.node.Create(ctx, "ramp")
	check(t, err)
	invitation, err := ramp.Invite(ctx, canvass.InviteOptions{})
	check(t, err)
	b := newDevice(t, "b", func(c *canvass.Config) { c.Join = invitation.Token }).start()
	b.stop()
	data, err := folder.Open(b.cfg.Dir)
	check(t, err)
	check(t, data.Close())
	entry, s := data.Manifest.Clusters[0], newStranger(t, data.Manifest.Seed, a.node)
	claim := &pb.Claim{Cluster: entry.ID, Number: entry.Number, Chain: []*pb.Admission{{}}}
	check(t, claim.Chain[0].UnmarshalVT(entry.Chain[0]))

	var head pb.SnapshotHead
	if rest := s.ask(t, encoded(t, &pb.Request{Snapshot: &pb.SnapshotRequest{Claim: claim}}), &head); rest == 0 || head.Base == nil {
		t.Fatalf("its own cluster's snapshot: %v", &head)
	}
	claim.Cluster = fromHex(t, a.Status().ClusterID)
	s.getsNothing(t, claim, "not a member's")
	a.exec(sale().Statements[0].SQL)
	if answers, _ := s.say(t, claim.Cluster, nil); len(answers) > 0 {
		t.Fatalf("it was sent %v", answers)
	}
}

// FuzzStranger sends the same bytes as a frame and as a request.
func FuzzStranger(f *testing.F) {
	node, err := canvass.Open(context.Background(), canvass.Config{Dir: f.TempDir(), Listen: "127.0.0.1:0"})
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { _ = node.Close() })
	db := node.Clusters()[0]
	id, _ := hex.DecodeString(db.Status().ClusterID)
	s := newStranger(f, folder.NewSeed(), node)
	// This stands for the cluster's ID, which differs from run to run.
	placeholder := []byte("0123456789abcdef")
	chain := []*pb.Admission{roster.Vouch(s.key, id, s.key.Public().(ed25519.PublicKey), 2)}
	f.Add(encoded(f, &pb.Frame{Cluster: placeholder, From: 2, To: 1, Chain: chain, Sync: &pb.Sync{Hello: true, Txns: [][]byte{{1}}}}))
	f.Add(encoded(f, &pb.Request{Snapshot: &pb.SnapshotRequest{Claim: &pb.Claim{Cluster: placeholder, Number: 2, Chain: chain}}}))
	f.Add(encoded(f, &pb.Request{Join: &pb.JoinRequest{Cluster: placeholder, Invitation: "0", Name: "x"}}))
	f.Fuzz(func(t *testing.T, raw []byte) {
		raw = bytes.ReplaceAll(raw[:min(len(raw), 64<<10)], placeholder, id)
		// A refusal of either request has only its reason in the first field, and perhaps a flag.
		var reply pb.JoinReply
		if rest := s.ask(t, raw, &reply); rest > 0 || reply.Proof != nil || reply.Number != 0 {
			t.Fatalf("the request got %v and %d bytes", &reply, rest)
		}
		answers, _ := s.say(t, id, raw)
		for _, answer := range answers {
			if answer.Sync != nil || answer.Refusal == "" {
				t.Fatalf("the frame got %v", answer)
			}
		}
		if status := db.Status(); status.Pending > 0 || status.Round > 0 || status.Fault != "" {
			t.Fatalf("%+v", status)
		}
	})
}
