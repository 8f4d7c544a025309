package discover

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// A rank's children inherit its variables, and would take its place and its job's settings. So the variable [jobenv.Claims]
// lists what is spoken for, in words of the form WHAT=OWNER. WHAT is a digest of some variables, so that a claim lapses
// when somebody sets them anew. A place is owned by a process ID, and a setting by the digest of a job.

// jobSettings belong to one job, whoever has set them.
var jobSettings = []string{
	jobenv.Profile, jobenv.Timeline, jobenv.LauncherCollects, jobenv.Tuning, jobenv.TuningText, jobenv.Join, jobenv.JoinAddr, jobenv.MinRanks,
}

func digest(env jobenv.Env, names ...string) string {
	hash := sha256.New()
	for _, name := range names {
		fmt.Fprintf(hash, "%s=%q ", name, env(name))
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}

func (l launcher) job(env jobenv.Env) string { return digest(env, l.identity...) }

func (l launcher) place(env jobenv.Env) string {
	return digest(env, slices.Concat(l.identity, []string{l.rank, l.size, jobenv.Join, jobenv.Job})...)
}

func claimedByOther(env jobenv.Env, what, owner string) bool {
	return slices.ContainsFunc(strings.Fields(env(jobenv.Claims)), func(claim string) bool {
		return strings.HasPrefix(claim, what+"=") && claim != what+"="+owner
	})
}

// settingsOf returns env without the settings that belong to another job than the given one.
func settingsOf(env jobenv.Env, job string) jobenv.Env {
	return func(name string) string {
		if claimedByOther(env, digest(env, name), job) {
			return ""
		}
		return env(name)
	}
}

// OfOuterJob reports whether a variable is a setting of the job that this process runs in, and so not for one that it starts.
func OfOuterJob(env jobenv.Env, name string) bool { return claimedByOther(env, digest(env, name), "") }

// claims returns those of a job that l has started: on the places that other launchers give, and on settings.
func (l launcher) claims(env jobenv.Env, settings []string) (claims []string) {
	for _, other := range launchers {
		if other.name != l.name && other.started(env) {
			claims = append(claims, other.place(env)+"=0")
		}
	}
	for _, name := range slices.Concat(jobSettings, settings) {
		if env(name) != "" {
			claims = append(claims, digest(env, name)+"="+l.job(env))
		}
	}
	return claims
}

func joinClaims(claims []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(claims))), " ")
}

// LauncherClaims returns the value of [jobenv.Claims] for a rank of tutti run that has env, of which it has set the named settings.
func LauncherClaims(env jobenv.Env, settings []string) string {
	return joinClaims(launchers[0].claims(env, settings))
}

// Enter claims this process's place and its job's settings, so that the children which it starts from now on do not take them.
// It returns env without the settings of any job that the process only runs within.
func Enter(env jobenv.Env) jobenv.Env {
	e, err := choose(env, ownLineage)
	if err != nil || e.launcher.name == "" { // [Find] reports the error
		return e.env
	}
	claims := append(e.launcher.claims(env, nil), e.launcher.place(env)+"="+ownPID())
	_ = os.Setenv(jobenv.Claims, joinClaims(append(claims, strings.Fields(env(jobenv.Claims))...))) // the name and value are valid
	return e.env
}

func ownPID() string { return strconv.Itoa(os.Getpid()) }
