package main

import (
	"fmt"
	"html/template"
	"io"
	"net/http"

	"github.com/lestrrat-go/jwx/v3/jwt"
)

// The form's address is fixed: return_to is never trusted with an assertion.
var loginPage = template.Must(template.New("").Parse(`<!doctype html><title>Example Shop</title>
<form method="post" action="` + agentURL + `/oauth/callback">
<input type="hidden" name="assertion" value="{{.}}"><button>Log in as jane</button>
</form>`))

func serveShop(p *party) {
	// A real shop checks its own session or password first.
	p.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) {
		_ = loginPage.Execute(w, p.sign(agentURL+"/oauth", jwt.NewBuilder().Subject("jane").Claim("user_code", r.FormValue("user_code"))))
	})
	p.HandleFunc("POST /list_orders", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"order": "1001", "item": "kettle", "status": "delivered"}]`)
	})
	p.HandleFunc("POST /refund", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Printf("The shop refunds %s\n", body)
		_, _ = io.WriteString(w, `{"order": "1001", "refunded_usd": 30}`)
	})
}
