package planner

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"sbx/internal/model/text"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Two engines cannot share a store. So each folder that a project runs in, other than its own, has one to itself. Next
// to that store, where no sandbox can write, a table says whose it is.

const storeTable = ".folder"

// engineStore returns the real path of the run's store, and makes that.
func (b *builder) engineStore() (string, error) {
	own, err := b.host.resolve(b.req.Places.ProjectContainers(b.Project.Key))
	if err != nil {
		return "", err
	}
	others, err := b.host.resolve(b.req.Places.FolderContainers(b.Project.Key))
	if err != nil {
		return "", err
	}
	store := own.real
	if b.Project.Main != "" {
		store = fmt.Sprintf("%s/%.8x", others.real, sha256.Sum256([]byte(b.Project.Dir)))
	}
	if b.req.DryRun {
		return store, nil
	}
	// The project's own store also shows that it has had containers.
	if err := errors.Join(safefs.MkdirPrivate(own.real), safefs.MkdirPrivate(others.real)); err != nil {
		return "", err
	}
	lock, err := safefs.Lock(others.real)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	b.expireStores(others.real)
	if store == own.real {
		return store, nil
	}
	table := safefs.Table{"dir": b.Project.Dir, "device": deviceAbove(b.Project.Dir)}
	return store, errors.Join(table.Save(store+storeTable), safefs.MkdirPrivate(store))
}

// deviceAbove identifies the file system of the nearest folder that exists above a path.
func deviceAbove(path string) string {
	above := safefs.Plain.Stat(filepath.Dir(path))
	if !above.Exists() {
		return deviceAbove(filepath.Dir(path))
	}
	return fmt.Sprint(above.Device)
}

// expireStores removes the stores whose folders have been gone for as long as the trash keeps things.
func (b *builder) expireStores(others string) {
	names, _ := safefs.Plain.Names(others) // the next start tries again
	for _, name := range names {
		store, isTable := strings.CutSuffix(others+"/"+name, storeTable)
		if !isTable {
			continue
		}
		table, _ := safefs.LoadTable(store + storeTable) // then it stays
		since, err := time.Parse(time.RFC3339, table["gone"])
		switch marked, gone := err == nil, b.isGone(table); {
		case marked && !gone:
			delete(table, "gone")
			_ = table.Save(store + storeTable)
		case gone && !marked:
			table["gone"] = time.Now().Format(time.RFC3339)
			_ = table.Save(store + storeTable)
		case gone && time.Since(since) > snapshot.MaxAge:
			b.removeStore(store, table["dir"])
		}
	}
}

// isGone is false for a folder on a disk that is not mounted.
func (b *builder) isGone(table safefs.Table) bool {
	dir := table["dir"]
	return filepath.IsAbs(dir) && !safefs.Plain.Stat(dir).Exists() && !b.host.find(dir).exists &&
		deviceAbove(dir) == table["device"]
}

func (b *builder) removeStore(store, dir string) {
	engine, err := safefs.TryLock(store)
	if (err == nil || safefs.Missing(err)) && owners.RemoveAll(store, store+storeTable) == nil {
		b.note("removed the images and volumes of %s, since that folder has been gone for 30 days", text.Line(dir))
	}
	_ = engine.Close() // harmless if it is nil
}
