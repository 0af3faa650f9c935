"""The GPT page learns, and loses no run and no text of the visitor's."""

from contextlib import asynccontextmanager
from math import ceil

from support.shared import ROOT
from support.visiting import PHONE, gpt_site, refuses, settled, shows, shows_all, visit

OWN = "é b\n"
MOST_POINTS = 300
SAVED = """async (bytes) => {
    const opening = indexedDB.open("litewebnn", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("files");
    await new Promise((resolve) => (opening.onsuccess = resolve));
    const store = opening.result.transaction("files", "readwrite").objectStore("files");
    if (bytes) store.put(new Uint8Array(bytes), "litewebnn GPT demo");
    const request = store.get("litewebnn GPT demo");
    await new Promise((resolve) => (store.transaction.oncomplete = resolve));
    return request.result.length;
}"""


@asynccontextmanager
async def gpt(browser, backend):
    """A page that has learned from Shakespeare, and is paused."""
    async with visit(browser, gpt_site(), "gpt/", viewport=PHONE) as page:
        await settled(page)
        await shows_all(page, "gpt", "nn.GPT", backend)
        await steps(page, 80)
        count = await paused(page)
        # The page learns while we read it, so only the axis still tells the first loss: it ends under 0.5 above it.
        assert await loss(page) < 2.9 and float(await page.text_content("#highest")) - 0.5 > 3.3
        assert f"after {count} steps" in await page.inner_text("#written")
        assert len(await page.text_content("#sample")) == 240
        assert len((await page.get_attribute("#curve", "points")).split()) == count // ceil(
            count / MOST_POINTS
        )
        await page.wait_for_timeout(500)
        assert await steps(page) == count
        yield page


async def loss(page):
    return float(await page.inner_text("#loss"))


async def steps(page, at_least=0):
    await page.wait_for_function("count => Number(steps.textContent) >= count", arg=at_least)
    return int(await page.inner_text("#steps"))


async def paused(page):
    await page.click("#pause")
    await shows(page, "#status", "Paused")
    return await steps(page)


async def next_shown(page, action):
    """The first count of steps that a paused page shows after `action`."""
    await page.evaluate("""() => {
        globalThis.shown = new Promise((resolve) =>
            new MutationObserver(() => resolve(Number(steps.textContent))).observe(steps, { childList: true }));
    }""")
    await action
    return await page.evaluate("shown")


async def damage_the_run_and_fill_the_storage(page):
    """Chromium remembers for half a minute how much room IndexedDB had, unless the site's databases are deleted."""
    debugger, site = await page.context.new_cdp_session(page), {"origin": await page.evaluate("origin")}
    await debugger.send("Storage.clearDataForOrigin", site | {"storageTypes": "indexeddb"})
    used = (await debugger.send("Storage.getUsageAndQuota", site))["usage"]
    await debugger.send("Storage.overrideQuotaForOrigin", site | {"quotaSize": used + 500_000})
    await page.evaluate(SAVED, [1, 2, 3])
    await debugger.send("Storage.overrideQuotaForOrigin", site | {"quotaSize": 1000})


async def test_no_step_is_lost_to_another_backend_a_second_tab_or_a_reload(browser):
    async with gpt(browser, "WebNN") as page:
        seen = await steps(page)
        await page.check("[value=numpy]")
        assert await next_shown(page, page.click("text=Resume")) > seen
        assert await page.inner_text("#backend") == "NumPy"

        second = await page.context.new_page()
        await second.goto(page.url)
        await shows(second, "#status", "open in another tab")
        seen = await steps(page)
        await page.close()
        await settled(second)
        assert await steps(second) > seen and await loss(second) < 2.9

        seen = await paused(second)
        await second.reload()
        await shows(second, "#status", "Paused, and saved")
        assert await steps(second) == seen
        assert await next_shown(second, second.click("text=Resume")) > seen


async def test_each_text_keeps_its_run_and_it_says_when_it_cannot_save(browser_without_webnn, tmp_path):
    (text := tmp_path / "own.txt").write_bytes(("\ufeff" + OWN.replace("\n", "\r\n") * 99).encode())
    async with gpt(browser_without_webnn, "NumPy") as page:
        shakespeare = await steps(page)
        await refuses(
            page, page.set_input_files("#text", ROOT / "web/common/astronaut.jpg"), "not UTF-8 text"
        )
        (empty := tmp_path / "empty.txt").touch()
        await refuses(page, page.set_input_files("#text", empty), "empty.txt is empty")
        assert await page.inner_text("#source") == "Shakespeare"
        assert await next_shown(page, page.set_input_files("#text", text)) < shakespeare
        assert await page.inner_text("#source") == "own.txt"
        own = await paused(page)
        assert {"é"} <= set(await page.text_content("#sample")) <= set(OWN)

        page.once("dialog", lambda dialog: dialog.dismiss())
        await page.click("#restart")
        assert await next_shown(page, page.click("text=Resume")) > own
        own = await paused(page)
        page.once("dialog", lambda dialog: dialog.accept())
        await page.evaluate("restart.click(), pause.click()")
        await shows(page, "#status", "Paused, and saved")
        assert (restarted := await steps(page)) < own
        assert set(await page.text_content("#sample")) <= set(OWN)

        await page.reload()
        await shows(page, "#status", "Paused, and saved")
        assert (await steps(page), await page.inner_text("#source")) == (restarted, "own.txt")

        assert await next_shown(page, page.click("text=Back to Shakespeare")) > shakespeare
        await paused(page)
        assert not set(await page.text_content("#sample")) <= set(OWN)

        await damage_the_run_and_fill_the_storage(page)
        await page.reload()
        await shows(page, "#unsaved", "the saved run can't be read")
        assert await page.evaluate(SAVED) == 3

        await page.goto("about:blank")
        await page.go_back()
        await settled(page)
        page.once("dialog", lambda dialog: dialog.accept())
        await page.click("#restart")
        await shows(page, "#unsaved", "storage for this site is full")
        await page.evaluate("scrollTo(0, 0)")
        notice = await page.locator("#unsaved").bounding_box()
        assert 0 < notice["y"] < PHONE["height"] - notice["height"]
        await steps(page, await steps(page) + 1)
        seen = await paused(page)
        assert await page.inner_text("#status") == "Paused"

        page.once("dialog", lambda dialog: dialog.dismiss())
        assert await next_shown(page, page.set_input_files("#text", text)) > seen
        assert await page.is_hidden("#shakespeare")
        page.once("dialog", lambda dialog: dialog.accept())
        await page.set_input_files("#text", text)
        await page.wait_for_selector("#shakespeare")
