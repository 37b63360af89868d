// Whom the link invites. On a shared device, each link opens only the sitting that it began.

const query = new URLSearchParams(location.search);
const given = query.get("PROLIFIC_PID") ?? query.get("workerId");

/** A placeholder such as {{%PROLIFIC_PID%}} names nobody. */
export const platformId = given && !given.includes("{") ? given : null;
export const linkCode = query.get("code") ?? "";
export const invited = platformId || linkCode || null;

export const isOfThisLink = (session) => session.invited === invited && (session.linkCode ?? linkCode) === linkCode;
