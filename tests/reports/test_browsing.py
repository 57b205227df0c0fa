"""Back, links, reload, the map, the keyboard and a phone, by real clicks and keys."""

from itertools import combinations
from urllib.parse import parse_qsl, urlsplit

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.reports.conftest import ids, ranked

BOXES = "#map-ranks button"


def address(page):
    return dict(parse_qsl(urlsplit(page.browser.current_url).fragment))


def focused(page):
    return page.browser.switch_to.active_element


def sheet(page):
    return page.text("#detail h2")


def dots(page):
    """A picture of the map."""
    return page.run("return document.querySelector('#map canvas').toDataURL()")


def within(inner, outer):
    return all(
        outer[low] <= inner[low] and inner[high] <= outer[high]
        for low, high in (("left", "right"), ("top", "bottom"))
    )


def overlap(a, b):
    return all(
        a[low] < b[high] and b[low] < a[high]
        for low, high in (("left", "right"), ("top", "bottom"))
    )


def test_a_link_a_reload_and_back_show_what_the_reader_saw(page, report, backfilled):
    yearly = ranked(backfilled, 365)
    district = yearly[0].district
    page.open(report).click("[data-choose='365']")
    page.choose("#district", district)
    page.choose("#order", "By cost")
    page.click("[data-order=cost]")
    listed = page.column("feeder_id")
    feeder = next(row for row in yearly if row.feeder_id == listed[0])
    page.click("#ranking-table tbody .feeder")
    chosen = {"horizon": "365", "district": district, "order": "cost", "reversed": "true"}
    assert address(page) == chosen | {"feeder": feeder.feeder_id}
    link = urlsplit(page.browser.current_url).fragment

    def check():
        assert sheet(page) == f"Feeder {feeder.feeder_id}"
        assert page.texts("#detail [data-field=chance]")[0] == f"{feeder.probability:.1%}"
        assert page.column("feeder_id") == listed
        menus = [page.find(menu).get_property("value") for menu in ("#district", "#order")]
        assert menus == [district, "cost"]

    check()
    page.browser.back()
    assert not sheet(page) and address(page) == chosen and page.column("feeder_id") == listed
    page.browser.forward()
    check()
    page.browser.refresh()
    check()
    page.open(report, address=f"#{link}")
    check()


def test_a_sheet_switches_horizon_and_back_still_closes_it(page, report, backfilled):
    feeder = ranked(backfilled)[0].feeder_id
    yearly = next(row for row in ranked(backfilled, 365) if row.feeder_id == feeder)
    page.open(report).click("#ranking-table tbody .feeder")
    page.click("#detail [data-choose='365']")
    assert page.texts("#detail [data-field=chance]")[0] == f"{yearly.probability:.1%}"
    assert address(page) == {"horizon": "365", "feeder": feeder}
    assert focused(page).text == "365 days" and page.texts("#timeline svg")
    page.browser.back()
    assert not sheet(page) and address(page) == {}
    assert focused(page).text == feeder


def test_the_menu_keeps_the_choices_and_its_links_can_be_sent(page, report):
    def is_at_areas():
        (toolbar,), (areas,) = page.boxes(".toolbar"), page.boxes("#areas")
        return 0 <= areas["top"] - toolbar["bottom"] < 30

    page.open(report, address="#horizon=365").click("nav [href='#areas']")
    assert address(page) == {"horizon": "365", "section": "areas"} and is_at_areas()
    for link in ("#horizon=365&section=areas", "#areas"):
        page.open(report, address=link)
        assert is_at_areas()


def test_a_link_to_what_the_report_lacks_says_so(page, report, backfilled):
    page.open(report, address="#feeder=<i>gone&district=Atlantis&horizon=31&order=__proto__")
    assert sheet(page) == "No feeder “<i>gone” in this report"
    assert "no horizon “31”, district “Atlantis”, order “__proto__”" in page.text(".caution")
    page.click("[data-close]")
    assert not sheet(page) and not page.texts("#unknown-choices") and address(page) == {}
    assert page.column("feeder_id") == ids(ranked(backfilled)[:20])


def test_a_search_finds_a_sheets_title_and_is_one_step_back(page, report, backfilled):
    rows = ranked(backfilled)
    page.open(report).find("#search").send_keys(f"Feeder {rows[43].feeder_id}")
    assert page.column("feeder_id") == [rows[43].feeder_id]
    page.browser.back()
    assert page.column("feeder_id") == ids(rows[:20])
    assert page.find("#search").get_property("value") == ""


def test_a_double_click_leaves_the_sheet_open_and_a_click_beside_it_closes_it(page, report):
    page.open(report).click("nav [href='#ranking']")
    first = page.column("feeder_id")[0]
    mouse = ActionChains(page.browser, duration=0)
    mouse.double_click(page.find("#ranking-table tbody .feeder")).perform()
    assert sheet(page) == f"Feeder {first}"
    mouse.click_and_hold(page.find("#detail h2")).move_by_offset(-500, 0).release().perform()
    assert sheet(page), "selecting text is not a click outside"
    mouse.move_by_offset(-50, 200).click().perform()
    assert not sheet(page) and address(page) == {}


def test_the_keyboard_pages_to_the_end_and_returns_from_a_sheet(page, report, backfilled):
    rows = ranked(backfilled)
    pages = [ids(rows[first : first + 20]) for first in range(0, len(rows), 20)]
    page.open(report).click("#next")
    page.press(Keys.ENTER * len(pages))
    assert focused(page).text == "Next" and page.column("feeder_id") == pages[-1]
    ActionChains(page.browser).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
    page.press(Keys.ENTER)
    assert page.column("feeder_id") == pages[-2]

    page.find("#ranking-table tbody .feeder").send_keys(Keys.ENTER)
    assert sheet(page) == f"Feeder {pages[-2][0]}" and focused(page).text == "Close"
    page.press(Keys.ESCAPE)
    page.wait_until(lambda: "feeder" not in address(page))
    assert not sheet(page) and focused(page).text == pages[-2][0]


def test_each_numbered_box_opens_its_own_feeder_at_every_zoom(page, report, backfilled):
    top = ranked(backfilled)[:10]
    page.open(report, width=390)
    for _ in range(4):
        assert page.texts(BOXES) == [str(row.rank) for row in top]
        boxes, (frame,) = page.boxes(BOXES), page.boxes("#map canvas")
        assert all(within(box, frame) for box in boxes)
        assert not any(overlap(*two) for two in combinations(boxes + page.boxes("[data-zoom]"), 2))
        page.click("[data-zoom='2']")
    assert page.texts("#map-ranks .outside") and "A dashed box" in page.text("#map-missing")
    for place, row in enumerate(top, 1):
        page.click(f"{BOXES}:nth-child({place})")
        assert sheet(page) == f"Feeder {row.feeder_id}"
        page.press(Keys.ESCAPE)


def test_zooming_closes_in_on_the_first_feeder_and_keys_move_the_map(page, report, backfilled):
    page.open(report)
    whole, canvas = dots(page), page.find("#map canvas")
    canvas.send_keys("+" * 10)
    close = dots(page)
    scrolled = page.run("return scrollY")
    for there, back in ((Keys.LEFT, Keys.RIGHT), (Keys.DOWN, Keys.UP)):
        page.press(there)
        assert dots(page) != close
        page.press(back)
    assert page.run("return scrollY") == scrolled
    page.click("#map canvas")  # in its middle
    assert sheet(page) == f"Feeder {ranked(backfilled)[0].feeder_id}"
    page.click("[data-close]")
    page.click("[data-zoom='0']")
    assert dots(page) == whole


def test_a_drag_moves_the_map_and_the_numbered_boxes_print_on_it(page, report):
    page.open(report).click("[data-zoom='0']")
    (before, *_), canvas = page.boxes(BOXES), page.find("#map canvas")
    mouse = ActionChains(page.browser, duration=0)
    mouse.move_to_element_with_offset(canvas, -150, -160).click_and_hold()
    mouse.move_by_offset(10, 10).move_by_offset(10, 10).release().perform()
    assert page.boxes(BOXES)[0] != before and not sheet(page)
    page.devtools("Emulation.setEmulatedMedia", media="print")
    (frame,), (picture,) = page.boxes(".map-frame"), page.boxes("#map canvas")
    assert frame == pytest.approx(picture, abs=1) and len(page.boxes(BOXES)) == 10


@pytest.mark.parametrize("width", [320, 390, 900])
def test_a_narrow_screen_shows_the_whole_menu_and_sheet(page, report, width):
    page.open(report, width=width, height=740).click("nav [href='#ranking']")
    (toolbar,), (ranking,) = page.boxes(".toolbar"), page.boxes("#ranking")
    assert toolbar["right"] <= width and toolbar["bottom"] <= ranking["top"]
    assert all(within(item, toolbar) for item in page.boxes("nav a, .toolbar button"))
    page.click("#ranking-table tbody .feeder")
    assert all(box["right"] <= width for box in page.boxes("#detail :is(button, table, svg)"))


def test_an_open_tab_goes_out_of_date(page, current_report):
    page.open(current_report)
    assert "Out of date" not in page.text("body")
    page.run("const now = Date.now(); Date.now = () => now + 2 * 86400e3")
    page.run("document.dispatchEvent(new Event('visibilitychange'))")
    assert page.text(".caution").startswith("Out of date")
