from kiosk.screens.practice import PracticeApp, ServerView
from server.app.demo.run import DemoControls
from server.app.demo.stage import demo_in
from tests.kiosk.screens.test_tap_screen import SIZE, shown, shows_big
from tests.support.office import until


async def test_an_afternoon_with_an_outage_by_clicks_and_keys(tmp_path):
    async with demo_in(tmp_path, sound=False) as demo:
        app = PracticeApp(demo.kiosk, DemoControls(demo))
        async with app.run_test(size=SIZE) as pilot:
            await pilot.press("n")
            await pilot.click("#card0")
            assert shows_big(app, "おかえり") and shows_big(app, "ひなた")
            await pilot.press(*"tttttt1")
            assert shows_big(app, "さようなら")
            await until(lambda: "オフライン" in shown(app) and "未送信: 2件" in shown(app))
            await pilot.click("#network")
            await until(lambda: "未送信: 0件" in shown(app))
            await pilot.press("s")
            await until(lambda: isinstance(app.screen, ServerView) and "延長料" in shown(app))
            assert "髙橋 ひなた  14:3" in shown(app)
            assert f"{demo.day.month}/{demo.day.day} 17:3" in app.screen.text
