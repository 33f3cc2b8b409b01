package canvass

import (
	"bytes"
	"context"
	"encoding/hex"
)

// NearbyCluster is a cluster that a light server announces on the local network.
type NearbyCluster struct {
	Name        string   `json:"name"`
	ID          string   `json:"id"`
	Members     int      `json:"members"`
	LightServer string   `json:"light_server"`
	Addrs       []string `json:"addrs"`
	// Joined is whether this node is in it.
	Joined bool `json:"joined"`
}

// Nearby lists the clusters announced on the local network. It listens for about a second.
func (n *Node) Nearby(ctx context.Context) ([]NearbyCluster, error) {
	if n.finder.lan == nil {
		return nil, errorOf(ErrInvalid, "discovery is off, because this node was told so or listens on loopback")
	}
	peers, err := n.finder.lan.Browse(ctx)
	if err != nil {
		return nil, &kindError{ErrUnavailable, err}
	}
	nearby := []NearbyCluster{}
	for _, c := range n.Clusters() {
		if s := c.Status(); s.LightServer == s.Name {
			nearby = append(nearby, NearbyCluster{s.Cluster, s.ClusterID, len(s.Members), s.Name, n.addrs(), true})
		}
	}
	for _, p := range peers {
		for _, c := range p.Clusters {
			if !bytes.Equal(p.Key[:], n.publicKey()) {
				nearby = append(nearby, NearbyCluster{c.Name, hex.EncodeToString(c.ID[:]), c.Members, p.Name, p.Addrs, n.clusterByID(c.ID[:]) != nil})
			}
		}
	}
	return nearby, nil
}
