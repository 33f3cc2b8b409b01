package invite

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"regexp"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

func sample(t testing.TB) (*Invitation, string) {
	i := fromToken(&pb.Token{
		Cluster: []byte("0123456789abcdef"), Name: "main", Secret: []byte("a sample secret!"), Former: [][]byte{[]byte("fedcba9876543210")},
		Contacts: []*pb.Contact{{Key: make([]byte, 32), Addrs: []string{"127.0.0.1:4002"}}},
	})
	text, err := i.Text()
	if err != nil {
		t.Fatal(err)
	}
	return i, text
}

func TestParseTakesItAsPeoplePassItOn(t *testing.T) {
	want, text := sample(t)
	for _, form := range []string{
		text, strings.ToUpper(text), "\ufeff" + text + "\r\n", ` "` + text + `" `, "“" + text + "”", "`" + text + "`", "<" + text + ">", text + ".",
		regexp.MustCompile(".{40}").ReplaceAllString(text, "$0\r\n\u00a0 "),
	} {
		if got, err := Parse(form); err != nil || !got.EqualVT(want.Token) || got.ID() != want.ID() {
			t.Errorf("%q: %v", form, err)
		}
	}
}

func TestDamageIsNamedAndTheSecretIsNot(t *testing.T) {
	_, text := sample(t)
	refused := func(form, reason string) {
		t.Helper()
		if _, err := Parse(form); err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), text[40:60]) {
			t.Fatalf("%q gave %v, want %q", form, err, reason)
		}
	}
	for at := len(prefix); at < len(text); at++ {
		refused(text[:at], "cut short")
		refused(text[:at]+text[at+1:], "damaged")
		for _, typo := range "az270é" {
			if byte(typo) != text[at] {
				refused(text[:at]+string(typo)+text[at+1:], "damaged")
			}
		}
	}
	refused("", "not an invitation")
	refused("http://127.0.0.1:4001", "not an invitation")
	refused(family+"2"+text[len(prefix):], "newer release")
	refused(strings.Repeat(text, 100), "too long")
}

func TestProofsBindKeysAndCluster(t *testing.T) {
	i, _ := sample(t)
	other := New(i.CloneVT())
	joiner, member := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	plea, proof := i.Sign(joiner), Proof(i.Key(), joiner, member)
	if !Signed(i.Key(), i.Cluster, joiner, plea) || !i.Proven(joiner, member, proof) {
		t.Error("a true proof fails")
	}
	if Signed(i.Key(), i.Cluster, member, plea) || Signed(i.Key(), i.Former[0], joiner, plea) || Signed(other.Key(), i.Cluster, joiner, plea) ||
		i.Proven(member, joiner, proof) || other.Proven(joiner, member, proof) || i.Proven(joiner, member, nil) {
		t.Error("a proof passes for something else")
	}
	if !i.Replaces(i.Cluster) || !i.Replaces(i.Former[0]) || i.Replaces(make([]byte, 16)) {
		t.Error("Replaces is wrong")
	}
}

// FuzzParse also gives each input a right checksum, to get past that check.
func FuzzParse(f *testing.F) {
	i, text := sample(f)
	raw, _ := i.MarshalVT()
	f.Add(raw)
	f.Add([]byte(text))
	f.Fuzz(func(t *testing.T, raw []byte) {
		summed := binary.BigEndian.AppendUint32(bytes.Clone(raw), crc32.ChecksumIEEE(raw))
		for _, text := range []string{string(raw), prefix + encoding().EncodeToString(summed)} {
			got, err := Parse(text)
			if err != nil {
				continue
			}
			text, _ = got.Text()
			if again, err := Parse(text); len(got.Cluster) != 16 || len(text) <= maxLength && (err != nil || again.ID() != got.ID()) {
				t.Fatalf("%q does not read back: %v", text, err)
			}
		}
	})
}
