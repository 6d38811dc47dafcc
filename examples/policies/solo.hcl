# One developer, with a web application and its database on the same machine.
# Copy this to ~/.config/sbx/projects/, and run `sbxctl start shop claude`.

project "shop" {
  dir = "~/src/shop"
  use = ["node", "github", "reference"]

  filesystem {
    # The default list hides .env files. This one holds no real key.
    reveal = [".env.test"]
    # You run these on the host, so changes wait for `sbxctl apply`.
    protect = ["Makefile", "scripts/deploy.sh"]
  }

  network {
    publish    = [3000] # your browser reaches the development server
    host_ports = [5432] # the sandbox reaches your PostgreSQL
    allow      = ["api.stripe.com"]
  }

  # The sandbox sees a placeholder. Store the key with `sbxctl secret set shop STRIPE_KEY`.
  secret "STRIPE_KEY" {
    hosts = ["api.stripe.com"]
  }
}

# Put what several projects share into a preset. A missing path in a preset is skipped.
preset "reference" {
  filesystem {
    read = ["~/notes/engineering"]
  }

  network {
    http "developer.mozilla.org" {
      methods = ["GET", "HEAD"]
    }
  }
}
