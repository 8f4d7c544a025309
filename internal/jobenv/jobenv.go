// Package jobenv names the environment variables through which a launcher describes a job to its ranks.
package jobenv

// The variables that the launcher sets for every rank.
const (
	Rank      = "TUTTI_RANK"
	Size      = "TUTTI_SIZE"
	LocalRank = "TUTTI_LOCAL_RANK" // the rank's position among those on its host
	ID        = "TUTTI_ID"         // the job's bootstrap ID, as text
	Transport = "TUTTI_TRANSPORT"  // one of Transports
)

// The variables that stand in for ID when ranks are started by hand. Rank 0 then hosts the bootstrap service.
const (
	Addr   = "TUTTI_ADDR" // host:port
	Secret = "TUTTI_SECRET"
	TLS    = "TUTTI_TLS" // a boolean; an ID says so itself
)

// The variables that set a rank's defaults.
const (
	Silence = "TUTTI_SILENCE" // a duration, as for comm.WithSilenceLimit
	Stall   = "TUTTI_STALL"   // a duration, as for comm.WithStallWarning
	Log     = "TUTTI_LOG"     // the least level to log on stderr, or "off"; the launcher's default is "warn"
)

// Transports lists the values of the Transport variable and of the --transport flag.
func Transports() []string { return []string{"auto", "shm", "tcp"} }
