package config

import (
	"net/netip"
	"strconv"
)

// Push says where A2A push notifications may go besides public addresses.
type Push struct {
	Allow []string `yaml:"allow" doc:"Networks and addresses besides public ones."`
}

// Networks returns the entries of Allow. A lone address is a network of one.
func (c Push) Networks() []netip.Prefix {
	networks := make([]netip.Prefix, len(c.Allow))
	for i, text := range c.Allow {
		if addr, err := netip.ParseAddr(text); err == nil {
			networks[i] = netip.PrefixFrom(addr, addr.BitLen())
		} else {
			networks[i], _ = netip.ParsePrefix(text) // A bad one contains nothing, and check reports it.
		}
	}
	return networks
}

func (c Push) check(p *Problems) {
	for i, network := range c.Networks() {
		if !network.IsValid() {
			p.Add(Path{"push", "allow", strconv.Itoa(i)}, "must be an IP address, or a network such as 10.1.0.0/16")
		}
	}
}
