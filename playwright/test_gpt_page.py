"""The GPT page loses no run, and no text of the visitor's."""

from contextlib import asynccontextmanager

from support.visiting import demo_site, settled, shows, visit

OWN = "é b\n"
SAVED = """async (bytes) => {
    const opening = indexedDB.open("litewebnn", 1);
    await new Promise((resolve) => (opening.onsuccess = resolve));
    const store = opening.result.transaction("files", "readwrite").objectStore("files");
    if (bytes) store.put(new Uint8Array(bytes), "litewebnn GPT demo");
    const request = store.get("litewebnn GPT demo");
    await new Promise((resolve) => (store.transaction.oncomplete = resolve));
    return request.result.length;
}"""


@asynccontextmanager
async def gpt(browser):
    async with visit(browser, demo_site(), "gpt/") as page:
        await settled(page)
        yield page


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


async def test_a_reload_or_a_second_tab_loses_no_step(browser):
    async with gpt(browser) as page:
        await steps(page, 60)
        second = await page.context.new_page()
        await second.goto(page.url)
        await shows(second, "#status", "open in another tab")
        seen = await steps(page)
        await page.close()
        await settled(second)
        assert await steps(second) > seen

        seen = await steps(second, seen + 20)
        await second.reload()
        await settled(second)
        assert await steps(second) > seen


async def test_start_over_asks_and_keeps_the_text_and_each_text_keeps_its_run(browser, tmp_path):
    (tmp_path / "own.txt").write_text(OWN * 99, "utf-8")
    async with gpt(browser) as page:
        await steps(page, 60)
        shakespeare = await paused(page)
        assert await next_shown(page, page.set_input_files("#text", tmp_path / "own.txt")) < shakespeare
        await steps(page, 60)
        own = await paused(page)

        page.once("dialog", lambda dialog: dialog.dismiss())
        await page.click("#restart")
        assert await next_shown(page, page.click("text=Resume")) > own
        await paused(page)
        page.once("dialog", lambda dialog: dialog.accept())
        assert await next_shown(page, page.click("#restart")) < own
        await paused(page)
        assert set(await page.text_content("#sample")) <= set(OWN)

        assert await next_shown(page, page.click("text=Back to Shakespeare")) > shakespeare
        await paused(page)
        assert not set(await page.text_content("#sample")) <= set(OWN)


async def test_it_trains_on_and_says_so_when_it_cannot_save(browser, tmp_path):
    async with gpt(browser) as page:
        await paused(page)
        await page.evaluate(SAVED, [1, 2, 3])
        await page.reload()
        await shows(page, "#unsaved", "the saved run can't be read")
        assert await page.evaluate(SAVED) == 3

        await page.goto("about:blank")
        await page.go_back()
        debugger, origin = await page.context.new_cdp_session(page), await page.evaluate("origin")
        await debugger.send("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 1000})
        await settled(page)
        page.once("dialog", lambda dialog: dialog.accept())
        await page.click("#restart")
        await shows(page, "#unsaved", "storage for this site is full")
        await steps(page, await steps(page) + 1)
        await paused(page)
        assert await page.inner_text("#status") == "Paused"

        (tmp_path / "own.txt").write_text(OWN * 99, "utf-8")
        page.once("dialog", lambda dialog: dialog.dismiss())
        seen = await steps(page)
        assert await next_shown(page, page.set_input_files("#text", tmp_path / "own.txt")) > seen
        assert await page.is_hidden("#shakespeare")
        page.once("dialog", lambda dialog: dialog.accept())
        await page.set_input_files("#text", tmp_path / "own.txt")
        await page.wait_for_selector("#shakespeare")
