package config

import "testing"

func TestOriginsAreSpelledAsBrowsersSendThem(t *testing.T) {
	for given, want := range map[string]string{
		"HTTPS://App.Example:443/": "https://app.example", "http://[::1]:5173": "http://[::1]:5173", "capacitor://localhost": "capacitor://localhost",
		"*": "", "null": "", "app.example": "", "https://*.example": "", "https://app.example/chat": "", "https://me@app.example": "", "https://bücher.example": "",
	} {
		c, err := Parse("runnel.yaml", []byte("cors: {origins: ['"+given+"']}"), Options{Edge: true})
		if (err != nil) != (want == "") || err == nil && c.CORS.Origins[0] != want {
			t.Errorf("%s: got %v, %v", given, c, err)
		}
	}
}
