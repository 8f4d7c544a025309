package share

import "errors"

// maxMappings bounds the files that a Borrower has mapped.
const maxMappings = 256

var errCacheFull = errors.New("too many views are open")

// A mappingCache keeps lenders' files mapped, dropping the least recently used.
type mappingCache struct {
	mappings map[source]*mapping
	clock    uint64
}

type mapping struct {
	cache   *mappingCache
	from    source
	file    []byte // nil once unmapped
	users   int
	lastUse uint64
}

// acquire returns a mapping that stays until it is released.
func (c *mappingCache) acquire(from source) (*mapping, error) {
	m := c.mappings[from]
	if m == nil {
		file, err := mapPeerFile(from)
		if err != nil {
			return nil, err
		}
		if len(c.mappings) >= maxMappings && !c.evict() {
			unmapPeerFile(file)
			return nil, errCacheFull
		}
		if c.mappings == nil {
			c.mappings = make(map[source]*mapping)
		}
		m = &mapping{cache: c, from: from, file: file}
		c.mappings[from] = m
	}
	c.clock++
	m.lastUse = c.clock
	m.users++
	return m, nil
}

func (c *mappingCache) evict() bool {
	var oldest *mapping
	for _, m := range c.mappings {
		if m.users == 0 && (oldest == nil || m.lastUse < oldest.lastUse) {
			oldest = m
		}
	}
	if oldest != nil {
		oldest.drop()
	}
	return oldest != nil
}

func (c *mappingCache) clear() {
	for _, m := range c.mappings {
		m.drop()
	}
}

func (m *mapping) release() {
	if m.users == 0 {
		return
	}
	m.users--
	// Reading collected memory brings pages back into its file, and only unmapping frees those.
	if m.users == 0 && !headerOf(m.file).live.Load() {
		m.drop()
	}
}

func (m *mapping) drop() {
	delete(m.cache.mappings, m.from)
	unmapPeerFile(m.file)
	m.file, m.users = nil, 0
}
