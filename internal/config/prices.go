package config

import (
	"cmp"
	"regexp"

	"github.com/runnel-dev/runnel/internal/budget"
)

// A Price is what a million of a model's tokens cost, as decimals.
type Price struct {
	Input      string `yaml:"input,required" doc:"Input that is neither read from a cache nor written to one."`
	Output     string `yaml:"output,required" doc:"Output, with reasoning."`
	CacheRead  string `yaml:"cache_read" doc:"Input that is read from the provider's cache."`
	CacheWrite string `yaml:"cache_write" doc:"Input that is written to the provider's cache."`
}

const defaultCurrency = "USD"

var currencyPattern = regexp.MustCompile(`^[A-Z]{3}$`)

// CurrencyCode returns the currency of all prices, costs and budgets.
func (c *Config) CurrencyCode() string { return cmp.Or(c.Currency, defaultCurrency) }

func (c *Config) checkCurrency(p *Problems) {
	if !currencyPattern.MatchString(c.CurrencyCode()) {
		p.Add(Path{"currency"}, "must be a code of three capital letters, such as USD or EUR")
	}
}

// PriceOf returns the price of the model of that name, or nil if it has none.
func (c *Config) PriceOf(model string, p *Problems) *budget.Price {
	given, ok := c.Prices[model]
	if !ok {
		return nil
	}
	read := func(key, text string, otherwise budget.Money) budget.Money {
		if text == "" {
			return otherwise
		}
		amount, err := budget.ParseMoney(text)
		if err != nil {
			p.Add(Path{"prices", model, key}, "%v", err)
		}
		return amount
	}
	input := read("input", given.Input, 0)
	// Anthropic charges more for what it caches, and caching is on by default.
	write := input
	switch m := c.Models[model]; {
	case m.Cache == "1h":
		write = 2 * input
	case m.Provider == "anthropic" && m.Cache != "off":
		write += (input + 3) / 4
	}
	return &budget.Price{
		Input: input, Output: read("output", given.Output, 0),
		CacheRead: read("cache_read", given.CacheRead, input), CacheWrite: read("cache_write", given.CacheWrite, write),
	}
}
