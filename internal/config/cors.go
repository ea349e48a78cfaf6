package config

import (
	"net/url"
	"strconv"
	"strings"
)

// CORS says which web pages may call from a browser.
type CORS struct {
	Origins []string `yaml:"origins" doc:"Each is a scheme, a host and perhaps a port, with no wildcard."`
}

// check also spells each origin as a browser sends it.
func (c CORS) check(p *Problems) {
	for i, origin := range c.Origins {
		u, err := url.Parse(strings.TrimSuffix(strings.ToLower(origin), "/"))
		if err != nil || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host || strings.Contains(u.Host, "*") {
			p.Add(Path{"cors", "origins", strconv.Itoa(i)}, "must have the form https://host or https://host:port, in ASCII, with no path and no wildcard")
			continue
		}
		defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
		c.Origins[i] = strings.TrimSuffix(u.String(), defaultPort)
	}
}
