-- | A timeout for each of many short waits. 'System.Timeout.timeout' sets a timer every time, which
-- slows a fast download; here one thread sleeps until the earliest possible deadline.
module Tensorwell.Watchdog (Watchdog, withWatchdog, watched) where

import Control.Concurrent
import Control.Exception
import Control.Monad (forever)
import GHC.Clock (getMonotonicTime)

-- | When the current wait began, if there is one.
newtype Watchdog = Watchdog (MVar (Maybe Double))

data Stalled = Stalled deriving (Show)

instance Exception Stalled where
  toException = asyncExceptionToException
  fromException = asyncExceptionFromException

-- | Watch the calling thread, with a limit in seconds.
withWatchdog :: Maybe Double -> (Watchdog -> IO a) -> IO a
withWatchdog limit use = do
  waiting <- newMVar Nothing
  owner <- myThreadId
  let -- The lock is held while throwing, so the exception cannot arrive after 'watched' returns.
      check seconds = modifyMVar waiting $ \since -> do
        now <- getMonotonicTime
        let left = maybe seconds (\start -> start + seconds - now) since
        if left > 0 then pure (since, left) else (Nothing, seconds) <$ throwTo owner Stalled
      patrol seconds = forever (threadDelay . ceiling . (* 1e6) . min 3600 =<< check seconds)
  bracket
    (forkIOWithUnmask (\unmask -> unmask (mapM_ patrol limit)))
    (uninterruptibleMask_ . killThread)
    (const (use (Watchdog waiting)))

-- | 'Nothing' if the action outlasts the limit. Time between such actions is not counted.
watched :: Watchdog -> IO a -> IO (Maybe a)
watched (Watchdog waiting) action = handle (\Stalled -> pure Nothing) $ do
  start <- getMonotonicTime
  Just <$> bracket_ (swapMVar waiting (Just start)) (swapMVar waiting Nothing) action
