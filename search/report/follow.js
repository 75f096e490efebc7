// Keeps a served report up to date without moving what the reader is looking at.
const sent = new Map(); // each part's markup as the server last sent it, by id

const parts = page => [...page.querySelectorAll("header, main > *")];

function isSelected(part) {
	const selection = getSelection();
	return !selection.isCollapsed && selection.containsNode(part, true);
}

// replace carries over which details are open, and how far each box is scrolled.
function replace(old, fresh) {
	const pairs = selector => {
		const before = [old, ...old.querySelectorAll(selector)];
		return [fresh, ...fresh.querySelectorAll(selector)].slice(0, before.length).map((e, i) => [before[i], e]);
	};
	for (const [before, after] of pairs("details")) after.open = before.open;
	const scrolls = pairs(".scrolls").map(([before, after]) => [after, before.scrollLeft, before.scrollTop]);
	old.replaceWith(fresh);
	for (const [box, left, top] of scrolls) box.scrollTo(left, top);
}

function merge(page) {
	const fresh = parts(page), ids = new Set(fresh.map(part => part.id));
	for (const old of parts(document)) {
		if (!ids.has(old.id)) old.remove();
	}
	let previous;
	for (const part of fresh) {
		const old = document.getElementById(part.id), markup = part.outerHTML;
		if (!old) {
			previous.matches("header") ? document.querySelector("main").prepend(part) : previous.after(part);
			sent.set(part.id, markup);
		} else if (sent.get(part.id) !== markup && !isSelected(old)) {
			replace(old, part);
			sent.set(part.id, markup);
		}
		previous = document.getElementById(part.id);
	}
	document.title = page.title;
}

// update keeps in place the first row in the window, or else the part that reaches its upper quarter.
function update(page) {
	const top = e => e.getBoundingClientRect().top, line = innerHeight / 4;
	const inView = e => e.getBoundingClientRect().bottom > line && top(e) < innerHeight;
	const part = parts(document).find(inView), rows = part ? [...part.querySelectorAll("tbody[id]")] : [];
	const anchors = [...(part && top(part) < 0 ? rows.filter(inView).slice(0, 1) : []), ...parts(document).filter(inView)];
	const places = scrollY > 0 ? anchors.map(e => [e.id, top(e)]) : [];
	merge(page);
	const place = places.find(([id]) => document.getElementById(id));
	if (place) scrollBy(0, top(document.getElementById(place[0])) - place[1]);
}

async function follow() {
	try {
		const response = await fetch(location.href);
		if (response.ok) update(new DOMParser().parseFromString(await response.text(), "text/html"));
	} finally {
		setTimeout(follow, 2000);
	}
}

document.documentElement.style.overflowAnchor = "none";
for (const part of parts(document)) sent.set(part.id, part.outerHTML);
setTimeout(follow, 2000);
